# An operator's module needs no line here. The inner loops are compiled below, once for each ISA.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/oracle/tests/|/inner_loops.cpp$")
quantcheck_library(quantcheck_oracle
  SOURCES ${sources}
  PUBLIC fmt::fmt Threads::Threads
  PRIVATE quantcheck_kernel)

function(add_inner_loops isa)
  add_library(inner_loops_${isa} OBJECT operators/layer/inner_loops.cpp)
  target_include_directories(inner_loops_${isa} PRIVATE "${PROJECT_SOURCE_DIR}")
  target_link_libraries(inner_loops_${isa} PRIVATE Eigen3::Eigen)
  target_compile_definitions(inner_loops_${isa} PRIVATE Eigen=Eigen${isa} EIGEN_NO_DEBUG
                             QUANTCHECK_LOOPS=k${isa}Loops QUANTCHECK_ISA="${isa}")
  # Sums of integers are exact, fused or not. Without -O2, inline functions of the standard library
  # would be emitted here for the linker to pick. GCC warns about its own AVX-512 header.
  target_compile_options(inner_loops_${isa} PRIVATE -O2 -ffp-contract=fast ${ARGN}
                         $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized -Wno-uninitialized>)
  target_sources(quantcheck_oracle PRIVATE $<TARGET_OBJECTS:inner_loops_${isa}>)
endfunction()

add_inner_loops(Baseline)
if(QUANTCHECK_X86_64)
  add_inner_loops(Avx2 -mavx2 -mfma)
  add_inner_loops(Avx512 -mavx512f -mavx512dq -mavx512vl -mfma)
endif()

if(QUANTCHECK_TESTS)
  quantcheck_test(oracle_test SOURCES tests/condition_test.cpp tests/formats_test.cpp tests/operators_test.cpp
                  tests/oracle_test.cpp
                  LINK quantcheck_corpus quantcheck_kernel LABEL unit)
endif()
