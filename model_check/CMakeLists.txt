quantcheck_library(quantcheck_model_check
  SOURCES drawn_inputs.cpp expectation.cpp given_arrays.cpp model_check.cpp node_findings.cpp node_judge.cpp
          optimized_recording.cpp original_run.cpp plan.cpp runtime_process.cpp
  PUBLIC quantcheck_search quantcheck_reproducers)
set_target_properties(quantcheck_model_check PROPERTIES UNITY_BUILD_BATCH_SIZE 5)

# models/ has registered a test that says why, if a format is missing.
if(TARGET models_test)
  foreach(name old_cpu shared_models wrong_nodes)
    models_test(${name}_test tests/${name}_test.cpp)
  endforeach()
  set_tests_properties(old_cpu_test PROPERTIES LABELS "models;slow")
endif()
