add_subdirectory(worker)

quantcheck_library(quantcheck_properties
  SOURCES bench.cpp catalog.cpp cause.cpp check.cpp connection.cpp cores.cpp diagnosis.cpp experiment.cpp finding.cpp
          growth_budget.cpp hypotheses_arithmetic.cpp hypotheses_operands.cpp hypothesis.cpp kernel_search.cpp locate.cpp
          needs.cpp outcome.cpp pace.cpp probe.cpp region.cpp replay.cpp same_fault.cpp search.cpp sketch.cpp spawn.cpp
          suite_cases.cpp tally.cpp trial.cpp triage.cpp verdict.cpp worker.cpp
  PUBLIC quantcheck_corpus quantcheck_generators Threads::Threads
  PRIVATE quantcheck_kernel)
add_dependencies(quantcheck_properties quantcheck_runtime)

if(NOT QUANTCHECK_TESTS)
  return()
endif()

quantcheck_library(quantcheck_detection SOURCES detection.cpp rediscovery.cpp PUBLIC quantcheck_properties)
add_executable(detection detection_benchmark.cpp)
target_link_libraries(detection PRIVATE quantcheck_detection)
add_executable(rediscovery rediscovery_benchmark.cpp)
target_link_libraries(rediscovery PRIVATE quantcheck_detection)
target_compile_definitions(rediscovery PRIVATE QUANTCHECK_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

quantcheck_test(properties_test SOURCES properties_test.cpp LINK quantcheck_reports FOUND_LATER)
quantcheck_test(check_test SOURCES check_test.cpp LINK quantcheck_properties LABEL unit)
add_library(heap_test_plugin MODULE heap_test_plugin.c)
target_compile_definitions(heap_test_plugin PRIVATE _GNU_SOURCE)
target_link_libraries(heap_test_plugin PRIVATE quantcheck_kernel Threads::Threads ${CMAKE_DL_LIBS})
quantcheck_test(heap_test SOURCES heap_test.cpp LINK quantcheck_properties LABEL unit)
target_compile_definitions(heap_test PRIVATE QUANTCHECK_HEAP_PLUGIN="$<TARGET_FILE:heap_test_plugin>")
add_dependencies(heap_test heap_test_plugin)
quantcheck_test(cores_test SOURCES cores_test.cpp LINK quantcheck_properties LABEL unit)
quantcheck_test(pace_test SOURCES pace_test.cpp LINK quantcheck_properties LABEL unit)
quantcheck_test(onednn_cache_test SOURCES onednn_cache_test.cpp LINK quantcheck_properties LABEL unit)
quantcheck_test(torch_select_test SOURCES torch_select_test.cpp LINK quantcheck_properties LABEL unit)
quantcheck_test(search_test SOURCES search_test.cpp LINK quantcheck_properties LABEL unit)
quantcheck_test(triage_test SOURCES triage_test.cpp LINK quantcheck_properties LABEL unit)
quantcheck_test(rediscovery_test SOURCES rediscovery_test.cpp LINK quantcheck_detection LABEL detection)
quantcheck_test(detection_test SOURCES detection_test.cpp LINK quantcheck_detection LABEL detection)

# Built only when asked for: ./run speed.
find_package(benchmark QUIET)
if(benchmark_FOUND)
  add_executable(speed EXCLUDE_FROM_ALL speed_benchmark.cpp)
  target_link_libraries(speed PRIVATE quantcheck_properties benchmark::benchmark)
  target_compile_definitions(speed PRIVATE QUANTCHECK_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  if(TARGET conda_torch)
    # Apart, because PyTorch brings other versions of some headers.
    add_library(speed_peers STATIC EXCLUDE_FROM_ALL speed_peers.cpp)
    target_link_libraries(speed_peers PRIVATE conda_torch)
    target_include_directories(speed_peers PRIVATE "${PROJECT_SOURCE_DIR}")
    target_compile_definitions(speed PRIVATE QUANTCHECK_PEERS)
    target_link_libraries(speed PRIVATE speed_peers)
  endif()
endif()
