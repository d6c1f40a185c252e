# The fuzzer and what it watches need clang, whichever compiler builds the rest. Sets
# QUANTCHECK_HAS_CLANG, and quantcheck_use_clang() swaps the compiler of one target.

set(clang_target "")
if(CMAKE_CROSSCOMPILING AND CMAKE_LIBRARY_ARCHITECTURE)
  set(clang_target --target=${CMAKE_LIBRARY_ARCHITECTURE})
endif()

# A clang is usable if it has libFuzzer and can compile libstdc++'s views, which clang 14 cannot.
function(quantcheck_check_clang result clang)
  set(probe "${PROJECT_BINARY_DIR}/CMakeFiles/clang_probe")
  file(WRITE "${probe}.cpp" [[
    #include <ranges>
    extern "C" int LLVMFuzzerTestOneInput(const char*, std::size_t size) {
      return std::ranges::empty(std::views::iota(0, int(size)) | std::views::reverse);
    }]])
  execute_process(COMMAND "${clang}" ${clang_target} -std=c++20 -fsanitize=fuzzer,address
                          "${probe}.cpp" -o "${probe}" RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
  if(NOT status EQUAL 0)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

set(candidates clang++-19 clang++-20 clang++-21 clang++ clang++-18 clang++-17 clang++-16)
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  set(candidates "${CMAKE_CXX_COMPILER}")
endif()
set(QUANTCHECK_HAS_CLANG FALSE)
if(QUANTCHECK_FUZZER)
  # The search goes folder by folder, so that a conda environment's clang is paired with that
  # environment's libraries.
  find_program(QUANTCHECK_CLANG NAMES ${candidates} NAMES_PER_DIR VALIDATOR quantcheck_check_clang)
  if(QUANTCHECK_CLANG)
    set(QUANTCHECK_HAS_CLANG TRUE)
  endif()
endif()

function(quantcheck_use_clang target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "COMPILE;LINK")
  target_compile_options(${target} PRIVATE -g1 ${clang_target} ${arg_COMPILE})
  target_link_options(${target} PRIVATE ${clang_target} ${arg_LINK})
  if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    return()
  endif()
  # CMake passes the usual compiler to a launcher as its first argument, and this launcher drops
  # that argument.
  set(swap sh "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/swap_compiler.sh" "${QUANTCHECK_CLANG}")
  set_target_properties(${target} PROPERTIES
    CXX_COMPILER_LAUNCHER "${swap};g++" CXX_LINKER_LAUNCHER "${swap};g++"
    C_COMPILER_LAUNCHER "${swap};gcc" C_LINKER_LAUNCHER "${swap};gcc")
endfunction()

# OSS-Fuzz and ClusterFuzzLite bring their own engine, and their sanitizer in CXXFLAGS.
if(DEFINED ENV{LIB_FUZZING_ENGINE})
  set(QUANTCHECK_FUZZING_ENGINE "$ENV{LIB_FUZZING_ENGINE}" CACHE STRING "In place of libFuzzer")
endif()
if(QUANTCHECK_FUZZING_ENGINE)
  include("${CMAKE_CURRENT_LIST_DIR}/oss_fuzz.cmake")
endif()
# Those services also ask for coverage of all code, but only kernels and parsers should be
# instrumented.
if(QUANTCHECK_FUZZING_ENGINE AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  add_compile_options(-fno-sanitize=fuzzer-no-link)
endif()
