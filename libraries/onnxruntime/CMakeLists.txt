quantcheck_find_library(FRAMEWORK onnxruntime HEADERS onnxruntime_cxx_api.h LIBRARIES onnxruntime
                        HEADER_FOLDERS include/onnxruntime/core/session include/onnxruntime)
quantcheck_adapter(onnxruntime PREFIX onnxruntime/ SOURCES adapter.cpp floats.cpp operators.cpp session.cpp
                   LINK fmt::fmt)
if(TARGET quantcheck_onnxruntime)
  target_link_libraries(quantcheck_onnxruntime PRIVATE quantcheck_problem_case)
endif()

# An exported program holds a model from the adapter's own writer. So the known bugs are confirmed
# by a program that builds its models in another way.
quantcheck_confirm_with_program(confirm.cpp)

quantcheck_program()
target_sources(quantcheck_reproducers PRIVATE run_plan.cpp script.cpp)
quantcheck_program_tests(onnxruntime/u8u8 onnxruntime/qdq-operators)
