# An operator's module needs no line here.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/generators/tests/")
quantcheck_library(quantcheck_generators
  SOURCES ${sources}
  PUBLIC quantcheck_oracle)

if(QUANTCHECK_TESTS)
  quantcheck_test(generators_test SOURCES tests/brute_force_test.cpp tests/coverage_test.cpp tests/explorer_test.cpp
                  tests/generators_test.cpp tests/growth_test.cpp tests/number_formats_test.cpp tests/operators_test.cpp
                  LINK quantcheck_generators quantcheck_corpus quantcheck_kernel rapidcheck LABEL properties)
endif()
