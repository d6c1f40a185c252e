# The Python module links these sources too.
quantcheck_library(quantcheck_problems SOURCES case_source.cpp problem_view.cpp
                   PUBLIC quantcheck_corpus quantcheck_generators quantcheck_kernel)

# Exports what quantcheck.h declares and nothing else, so that the rest is free to change.
add_library(quantcheck_api SHARED generator.cpp problem.cpp)
add_library(quantcheck::oracle ALIAS quantcheck_api)
target_include_directories(quantcheck_api PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>")
target_compile_features(quantcheck_api PUBLIC cxx_std_20)
target_link_libraries(quantcheck_api PUBLIC quantcheck_kernel
                      PRIVATE "$<BUILD_INTERFACE:quantcheck_problems>")
target_link_options(quantcheck_api PRIVATE "LINKER:--exclude-libs,ALL")
set_target_properties(quantcheck_api PROPERTIES EXPORT_NAME oracle OUTPUT_NAME quantcheck SOVERSION 1
                      CXX_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")

if(QUANTCHECK_TESTS)
  quantcheck_test(api_test SOURCES tests/api_test.cpp LINK quantcheck_api rapidcheck LABEL unit)
  quantcheck_test(api_bounds_test SOURCES tests/bounds_test.cpp LINK quantcheck_api LABEL unit)
  target_link_options(api_bounds_test PRIVATE -fsanitize=address)
endif()
