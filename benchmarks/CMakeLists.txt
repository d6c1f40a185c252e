quantcheck_library(quantcheck_detection SOURCES detection.cpp rediscovery.cpp PUBLIC quantcheck_search)
add_executable(detection detection_benchmark.cpp)
target_link_libraries(detection PRIVATE quantcheck_detection)
add_executable(entries entries_benchmark.cpp)
target_link_libraries(entries PRIVATE quantcheck_detection)
add_executable(rediscovery rediscovery_benchmark.cpp)
target_link_libraries(rediscovery PRIVATE quantcheck_detection)
target_compile_definitions(rediscovery PRIVATE QUANTCHECK_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

add_executable(tolerances tolerances_benchmark.cpp)
target_link_libraries(tolerances PRIVATE quantcheck_generators)
add_executable(oracle_time oracle_time.cpp)
target_link_libraries(oracle_time PRIVATE quantcheck_detection)

quantcheck_test(detection_test SOURCES tests/detection_test.cpp LINK quantcheck_detection LABEL detection slow)
quantcheck_test(rediscovery_test SOURCES tests/rediscovery_test.cpp LINK quantcheck_detection
                LABEL detection slow)
quantcheck_test(operator_rediscovery_test SOURCES tests/operator_rediscovery_test.cpp
                LINK quantcheck_detection LABEL detection slow)

# Only `./run speed` builds this benchmark.
find_package(benchmark QUIET)
if(benchmark_FOUND)
  add_executable(speed EXCLUDE_FROM_ALL speed_benchmark.cpp)
  target_link_libraries(speed PRIVATE quantcheck_detection benchmark::benchmark)
  target_compile_definitions(speed PRIVATE QUANTCHECK_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  get_property(fbgemm GLOBAL PROPERTY quantcheck_fbgemm_target)
  if(TARGET quantcheck_fbgemm AND fbgemm)
    # The peers are a library of their own, because PyTorch brings other versions of some headers.
    add_library(speed_peers STATIC EXCLUDE_FROM_ALL speed_peers.cpp)
    target_link_libraries(speed_peers PRIVATE ${fbgemm})
    target_include_directories(speed_peers PRIVATE "${PROJECT_SOURCE_DIR}")
    target_compile_definitions(speed PRIVATE QUANTCHECK_PEERS)
    target_link_libraries(speed PRIVATE speed_peers)
  endif()
endif()
