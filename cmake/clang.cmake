# The fuzzer and what it watches need clang, whichever compiler builds the rest. Sets
# QUANTCHECK_HAS_CLANG, and quantcheck_use_clang() swaps the compiler of one target.

if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  set(clang "${CMAKE_CXX_COMPILER}")
else()
  find_program(QUANTCHECK_CLANG NAMES clang++-19 clang++-20 clang++-21)
  set(clang "${QUANTCHECK_CLANG}")
endif()

set(QUANTCHECK_HAS_CLANG FALSE)
if(clang)
  execute_process(COMMAND "${clang}" -fsanitize=fuzzer,address "-###" -x c++ /dev/null
                  ERROR_VARIABLE commands OUTPUT_QUIET)
  string(REGEX MATCH "[^\"]*libclang_rt\\.fuzzer[^\"]*" runtime "${commands}")
  if(EXISTS "${runtime}")
    set(QUANTCHECK_HAS_CLANG TRUE)
  endif()
endif()

function(quantcheck_use_clang target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "COMPILE;LINK")
  target_compile_options(${target} PRIVATE -g1 ${arg_COMPILE})
  target_link_options(${target} PRIVATE ${arg_LINK})
  if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    return()
  endif()
  # A launcher is given the usual compiler first, and this one drops it.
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
# They also ask for coverage of everything, and only kernels and parsers are to have it.
if(QUANTCHECK_FUZZING_ENGINE AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  add_compile_options(-fno-sanitize=fuzzer-no-link)
endif()
