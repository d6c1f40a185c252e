add_executable(quantcheck-worker worker/buffers.c worker/main.c worker/message.c worker/plugin.c
               worker/serve.c)
target_compile_definitions(quantcheck-worker PRIVATE _GNU_SOURCE)
target_link_libraries(quantcheck-worker PRIVATE quantcheck_kernel ${CMAKE_DL_LIBS})
set_target_properties(quantcheck-worker PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY "${QUANTCHECK_RUNTIME_DIR}")
add_dependencies(quantcheck_runtime quantcheck-worker)

quantcheck_library(quantcheck_properties
  SOURCES catalog.cpp cause.cpp check.cpp connection.cpp diagnosis.cpp experiment.cpp finding.cpp
          hypotheses_arithmetic.cpp hypotheses_operands.cpp hypothesis.cpp locate.cpp outcome.cpp
          probe.cpp region.cpp replay.cpp search.cpp trial.cpp triage.cpp verdict.cpp worker.cpp
  PUBLIC quantcheck_corpus quantcheck_generators Threads::Threads
  PRIVATE quantcheck_kernel)
add_dependencies(quantcheck_properties quantcheck_runtime)

if(NOT QUANTCHECK_TESTS)
  return()
endif()

quantcheck_library(quantcheck_detection SOURCES detection.cpp PUBLIC quantcheck_properties)
add_executable(detection detection_benchmark.cpp)
target_link_libraries(detection PRIVATE quantcheck_detection)

quantcheck_test(properties_test SOURCES properties_test.cpp LINK quantcheck_reports FOUND_LATER)
quantcheck_test(detection_test SOURCES detection_test.cpp LINK quantcheck_detection LABEL detection)
