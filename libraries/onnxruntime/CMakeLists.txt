quantcheck_find_library(FRAMEWORK onnxruntime HEADERS onnxruntime_cxx_api.h LIBRARIES onnxruntime
                        HEADER_FOLDERS include/onnxruntime/core/session include/onnxruntime)
quantcheck_adapter(onnxruntime PREFIX onnxruntime/ SOURCES adapter.cpp floats.cpp)

quantcheck_program()
target_sources(quantcheck_reproducers PRIVATE run_plan.cpp script.cpp)
quantcheck_program_tests(onnxruntime/u8u8)
