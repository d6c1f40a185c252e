quantcheck_library(quantcheck_generators
  SOURCES values/adjacent_pairs.cpp suites/caffe2.cpp cases.cpp explore/combinations.cpp operators/concat.cpp corners.cpp
          edits.cpp explore/explorer.cpp values/fill.cpp values/float_values.cpp explore/growth.cpp neighbours.cpp operators/layer/networks.cpp
          operators/layer/number_formats.cpp values/overflow.cpp case_shape.cpp explore/resample.cpp operators/layer/shapes.cpp shrink/formats.cpp
          shrink/numbers.cpp shrink/structure.cpp shrink/shrinker.cpp suites/suites.cpp suites/teflon.cpp values/codes.cpp
  PUBLIC quantcheck_oracle)

if(QUANTCHECK_TESTS)
  quantcheck_test(generators_test SOURCES tests/brute_force_test.cpp tests/explorer_test.cpp tests/generators_test.cpp
                  tests/growth_test.cpp tests/number_formats_test.cpp
                  LINK quantcheck_generators rapidcheck LABEL properties)
endif()
