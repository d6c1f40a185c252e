quantcheck_find_library(FRAMEWORK onnxruntime HEADERS onnxruntime_cxx_api.h LIBRARIES onnxruntime
                        HEADER_FOLDERS include/onnxruntime/core/session include/onnxruntime)

# The adapter is the same for the library that was found, and for the one in a user's Python.
add_library(quantcheck_onnxruntime_adapter OBJECT adapter.cpp floats.cpp operators.cpp session.cpp)
target_link_libraries(quantcheck_onnxruntime_adapter PUBLIC quantcheck_adapter quantcheck_problem_case)

quantcheck_adapter(onnxruntime PREFIX onnxruntime/ SOURCES linked_runtime.cpp LINK fmt::fmt)
if(TARGET quantcheck_onnxruntime)
  target_link_libraries(quantcheck_onnxruntime PRIVATE quantcheck_onnxruntime_adapter)
  add_executable(quantcheck_onnxruntime_runner runner.cpp)
  target_link_libraries(quantcheck_onnxruntime_runner PRIVATE quantcheck_model_writers ${library_target})
  set_target_properties(quantcheck_onnxruntime_runner PROPERTIES
    OUTPUT_NAME onnxruntime.runner RUNTIME_OUTPUT_DIRECTORY "${QUANTCHECK_RUNTIME_DIR}")
  add_dependencies(quantcheck_runtime quantcheck_onnxruntime_runner)
endif()

set(package "${QUANTCHECK_RUNTIME_DIR}/python/quantcheck_onnxruntime")
configure_file(quantcheck_onnxruntime/__init__.py "${package}/__init__.py" COPYONLY)
add_library(quantcheck_onnxruntime_python MODULE python_runtime.cpp)
target_link_libraries(quantcheck_onnxruntime_python PRIVATE quantcheck_onnxruntime_adapter quantcheck_adapter)
set_target_properties(quantcheck_onnxruntime_python PROPERTIES
  PREFIX "" OUTPUT_NAME adapter LIBRARY_OUTPUT_DIRECTORY "${package}")
add_dependencies(quantcheck_runtime quantcheck_onnxruntime_python)

# An exported program holds a model from the adapter's own writer. So the known bugs are confirmed
# by a program that builds its models in another way.
quantcheck_confirm_with_program(confirm.cpp)

quantcheck_program()
target_sources(quantcheck_reproducers PRIVATE run_plan.cpp script.cpp)
quantcheck_program_tests(onnxruntime/u8u8 onnxruntime/qdq-operators)
