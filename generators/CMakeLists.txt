quantcheck_library(quantcheck_generators
  SOURCES caffe2_suite.cpp cases.cpp concat.cpp edits.cpp explorer.cpp fill.cpp neighbours.cpp
          networks.cpp overflow.cpp recipe.cpp shapes.cpp shrink_numbers.cpp shrink_structure.cpp
          shrinker.cpp suites.cpp values.cpp
  PUBLIC quantcheck_oracle)
