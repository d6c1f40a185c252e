quantcheck_library(quantcheck_generators
  SOURCES adjacent_pairs.cpp caffe2_suite.cpp cases.cpp combinations.cpp concat.cpp corners.cpp
          edits.cpp explorer.cpp fill.cpp float_values.cpp growth.cpp neighbours.cpp networks.cpp
          number_formats.cpp overflow.cpp recipe.cpp resample.cpp shapes.cpp shrink_formats.cpp
          shrink_numbers.cpp shrink_structure.cpp shrinker.cpp suites.cpp teflon_suite.cpp values.cpp
  PUBLIC quantcheck_oracle)

if(QUANTCHECK_TESTS)
  quantcheck_test(generators_test SOURCES brute_force_test.cpp explorer_test.cpp generators_test.cpp
                  growth_test.cpp number_formats_test.cpp
                  LINK quantcheck_generators rapidcheck LABEL properties)
endif()
