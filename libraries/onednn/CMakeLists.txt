# oneDNN 2 and 3 have different APIs, and are two plugins, so both can be tested side by side.
if(QUANTCHECK_LIBRARIES)
  find_package(OpenMP COMPONENTS CXX QUIET)
endif()

macro(find_onednn)
  quantcheck_find_library(${ARGN} APT libdnnl-dev FRAMEWORK onednn LIBRARIES dnnl
                          HEADERS oneapi/dnnl/dnnl.hpp oneapi/dnnl/dnnl_version.h)
  set(found_major "")
  if(NOT library_missing)
    list(GET library_headers 1 version_header)
    file(STRINGS "${version_header}" found_major REGEX "define DNNL_VERSION_MAJOR")
    string(REGEX MATCH "[0-9]+" found_major "${found_major}")
  endif()
endmacro()

# The build that the user names, or else conda-forge's build, serves its own major version. The
# system's library serves the other version.
function(onednn_adapter major other_source)
  find_onednn()
  if(found_major MATCHES "^[23]$" AND NOT found_major EQUAL major AND library_folders)
    find_onednn(SYSTEM_ONLY)
  endif()
  if(NOT QUANTCHECK_X86_64)
    set(library_missing "the adapter covers oneDNN's x86-64 code only")
  elseif(library_missing)
  elseif(found_major MATCHES "^[23]$" AND NOT found_major EQUAL major)
    set(library_missing "the system has oneDNN ${found_major}; for version ${major}, ${other_source}")
  elseif(NOT found_major EQUAL major)
    set(library_missing "${library_header} is not of oneDNN 2 or 3, which the adapter supports")
  elseif(NOT OpenMP_FOUND)
    set(library_missing "the compiler has no OpenMP")
  endif()
  if(library_folders)
    set(library_remedy "${other_source}")
  endif()
  quantcheck_adapter(onednn${major} PREFIX onednn/v${major}-
                     SOURCES adapter.cpp operators.cpp request.cpp LINK OpenMP::OpenMP_CXX)
endfunction()

onednn_adapter(2 "name a build of it in QUANTCHECK_ONEDNN")
onednn_adapter(3 "run ./run frameworks")

quantcheck_program()
target_sources(quantcheck_reproducers PRIVATE operator_program.cpp)
quantcheck_program_tests(onednn/v2-avx2-u8 onednn/v3-avx2-s8 onednn/v3-avx2-matmul
                         onednn/v2-operators-avx2 onednn/v3-operators-avx2)

foreach(version v2 v3)
  quantcheck_replay_test(onednn/${version}-avx2-matmul tests/fc-input-zero-point.json)
  quantcheck_replay_test(onednn/${version}-avx2-matmul tests/batched-weight-zero-point.json)
endforeach()

# These weights cannot saturate under oneDNN's documented scheme, which its AVX2 code follows.
set(gemv "${PROJECT_SOURCE_DIR}/corpus/cases/onednn/signed-gemv-saturates-s7.json")
quantcheck_replay_test(onednn/v2-avx2-s8 "${gemv}")
quantcheck_replay_test(onednn/v3-avx2-s8 "${gemv}")
quantcheck_replay_test(onednn/v2-avx512-s8 "${gemv}" "got -?[0-9]+, expected 123")

if(QUANTCHECK_TESTS)
  quantcheck_test(onednn_cache_test SOURCES tests/cache_test.cpp LINK quantcheck_properties LABEL unit)
endif()
