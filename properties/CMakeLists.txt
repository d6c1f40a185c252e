quantcheck_library(quantcheck_properties
  SOURCES check/baseline.cpp check/check.cpp check/checker.cpp check/damage.cpp check/equivalents.cpp
          check/companions.cpp check/second_call.cpp
          check/failure.cpp check/interleave.cpp check/overlap.cpp check/printed.cpp check/trial.cpp
          check/verdict.cpp check/zeroed_heap.cpp
          harness/harness.cpp harness/known_findings.cpp harness/leaks.cpp harness/process_history.cpp
          harness/tally.cpp reach.cpp record.cpp replay/retest.cpp sampler.cpp
  PUBLIC quantcheck_worker quantcheck_generators
  PRIVATE quantcheck_kernel)
set_target_properties(quantcheck_properties PROPERTIES UNITY_BUILD_BATCH_SIZE 12)
# The models of wrong kernels need no worker, so the Python module can link them by themselves.
quantcheck_library(quantcheck_hypotheses
  SOURCES triage/hypotheses_arithmetic.cpp triage/hypotheses_encodings.cpp triage/hypotheses_formats.cpp
          triage/hypotheses_inputs.cpp triage/hypotheses_operands.cpp triage/hypothesis.cpp
          triage/operators/hypotheses.cpp
  PUBLIC quantcheck_generators)
quantcheck_library(quantcheck_triage
  SOURCES triage/cause.cpp triage/sums.cpp triage/survey.cpp
          triage/adopt.cpp triage/deduplicate.cpp triage/deflake.cpp triage/accuracy_fit.cpp triage/diagnosis.cpp
          triage/experiments.cpp triage/fault.cpp triage/finding_store.cpp triage/key.cpp
          triage/records.cpp triage/region.cpp triage/shrink.cpp triage/triage.cpp triage/waiting.cpp
  PUBLIC quantcheck_properties quantcheck_hypotheses)
set_target_properties(quantcheck_triage PROPERTIES UNITY_BUILD_BATCH_SIZE 15)
quantcheck_library(quantcheck_search
  SOURCES measure/bench.cpp measure/layer_suite.cpp measure/probe.cpp replay/replay.cpp
          search/case_supply.cpp search/kernel_search.cpp search/model_layers.cpp search/round.cpp
          search/saved_cases.cpp search/scheduler.cpp search/search.cpp search/source.cpp
  PUBLIC quantcheck_triage)

if(NOT QUANTCHECK_TESTS)
  return()
endif()

quantcheck_test(properties_test SOURCES tests/properties_test.cpp LINK quantcheck_reports FOUND_LATER)
quantcheck_test(specification_test SOURCES tests/specification_test.cpp tests/under_test.cpp
                LINK quantcheck_triage rapidcheck LABEL properties)
add_library(heap_test_plugin MODULE check/tests/heap_test_plugin.c)
target_compile_definitions(heap_test_plugin PRIVATE _GNU_SOURCE)
target_link_libraries(heap_test_plugin PRIVATE quantcheck_kernel Threads::Threads ${CMAKE_DL_LIBS})
quantcheck_test(check_test SOURCES check/tests/check_test.cpp check/tests/heap_test.cpp LINK quantcheck_properties LABEL unit)
target_compile_definitions(check_test PRIVATE QUANTCHECK_HEAP_PLUGIN="$<TARGET_FILE:heap_test_plugin>")
add_dependencies(check_test heap_test_plugin)
quantcheck_test(search_test SOURCES search/tests/search_test.cpp triage/tests/triage_test.cpp
                triage/tests/finding_store_test.cpp triage/tests/region_test.cpp
                LINK quantcheck_search LABEL unit)
