quantcheck_library(quantcheck_oracle
  SOURCES case.cpp contract.cpp describe.cpp geometry.cpp judge.cpp layout.cpp names.cpp
          parameters.cpp reference.cpp rounding.cpp saturation.cpp sums.cpp tolerance.cpp
          validate.cpp
  PUBLIC fmt::fmt
  PRIVATE Eigen3::Eigen)

if(QUANTCHECK_TESTS)
  quantcheck_test(oracle_test SOURCES oracle_test.cpp LINK quantcheck_oracle LABEL unit)
endif()
