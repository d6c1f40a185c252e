add_executable(quantcheck main.cpp options/table.cpp
  commands/accept.cpp commands/bench.cpp commands/check_model.cpp commands/debug.cpp
  commands/export.cpp commands/generate.cpp commands/init.cpp commands/inspect.cpp commands/known.cpp
  commands/merge.cpp commands/models.cpp commands/replay.cpp commands/search.cpp
  inputs/cases.cpp inputs/kernels.cpp inputs/settings.cpp
  outputs/console.cpp outputs/files.cpp outputs/live_output.cpp outputs/status.cpp)
# CLI11 is slow to compile, and only main.cpp needs it.
set_source_files_properties(main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_executable(quantcheck::cli ALIAS quantcheck)
target_compile_definitions(quantcheck PRIVATE QUANTCHECK_VERSION="${PROJECT_VERSION}")
set_target_properties(quantcheck PROPERTIES UNITY_BUILD_BATCH_SIZE 24)
target_link_libraries(quantcheck PRIVATE quantcheck_fuzz quantcheck_model_check CLI11::CLI11
                      nlohmann_json::nlohmann_json)
set_target_properties(quantcheck PROPERTIES EXPORT_NAME cli
                      RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

if(NOT QUANTCHECK_TESTS)
  return()
endif()

add_library(test_plugin MODULE tests/test_plugin.c)
target_link_libraries(test_plugin PRIVATE quantcheck_kernel m)
add_library(tricky_plugin MODULE tests/tricky_plugin.c)
target_compile_definitions(tricky_plugin PRIVATE _GNU_SOURCE)
target_link_libraries(tricky_plugin PRIVATE quantcheck_kernel m Threads::Threads)
add_library(stress_plugin MODULE tests/stress_plugin.c)
target_compile_definitions(stress_plugin PRIVATE _GNU_SOURCE)
target_link_libraries(stress_plugin PRIVATE quantcheck_kernel m Threads::Threads)
foreach(release 98a26f0 3477137)
  add_library(released_plugin_${release} MODULE tests/released_plugin.c)
  target_include_directories(released_plugin_${release} PRIVATE tests/released/${release}/include)
  target_link_libraries(released_plugin_${release} PRIVATE m)
endforeach()
target_compile_definitions(released_plugin_3477137 PRIVATE HAS_HELPERS)
add_library(debug_plugin MODULE tests/debug_plugin.c)
target_compile_definitions(debug_plugin PRIVATE _GNU_SOURCE)
target_compile_options(debug_plugin PRIVATE -g -O1)
target_link_libraries(debug_plugin PRIVATE quantcheck_kernel m)
add_library(guards_plugin MODULE tests/guards_plugin.c)
target_compile_definitions(guards_plugin PRIVATE _GNU_SOURCE)
target_compile_options(guards_plugin PRIVATE -g -O1 -fvisibility=hidden)
target_link_libraries(guards_plugin PRIVATE quantcheck_kernel m Threads::Threads ${CMAKE_DL_LIBS})

add_library(llm_plugin MODULE tests/llm_plugin.c)
target_link_libraries(llm_plugin PRIVATE quantcheck_kernel m)

quantcheck_library(quantcheck_test_shell SOURCES tests/test_shell.cpp
                   PUBLIC quantcheck_test_main quantcheck_reports)
target_compile_definitions(quantcheck_test_shell PUBLIC
  QUANTCHECK_PROGRAM="$<TARGET_FILE:quantcheck>" QUANTCHECK_BUILD_DIR="${PROJECT_BINARY_DIR}"
  QUANTCHECK_TEST_PLUGIN="$<TARGET_FILE:test_plugin>"
  QUANTCHECK_TRICKY_PLUGIN="$<TARGET_FILE:tricky_plugin>"
  QUANTCHECK_STRESS_PLUGIN="$<TARGET_FILE:stress_plugin>")

quantcheck_test(cli_test SOURCES tests/cli_test.cpp tests/formats_test.cpp tests/llm_test.cpp
                tests/operators_test.cpp tests/pooling_test.cpp tests/released_test.cpp tests/reports_test.cpp
                LINK quantcheck_test_shell nlohmann_json::nlohmann_json LABEL cli)
target_compile_definitions(cli_test PRIVATE QUANTCHECK_LLM_PLUGIN="$<TARGET_FILE:llm_plugin>"
  QUANTCHECK_PLUGIN_OF_98A26F0="$<TARGET_FILE:released_plugin_98a26f0>"
  QUANTCHECK_PLUGIN_OF_3477137="$<TARGET_FILE:released_plugin_3477137>")
add_dependencies(cli_test llm_plugin released_plugin_98a26f0 released_plugin_3477137)
quantcheck_test(verdict_test SOURCES tests/verdict_test.cpp tests/safety_test.cpp LINK quantcheck_test_shell
                LABEL cli slow)
quantcheck_test(debugging_test SOURCES tests/debugging_test.cpp LINK quantcheck_test_shell LABEL cli)
target_compile_definitions(debugging_test PRIVATE QUANTCHECK_DEBUG_PLUGIN="$<TARGET_FILE:debug_plugin>")
quantcheck_test(guards_test SOURCES tests/author_loop_test.cpp tests/guards_test.cpp tests/sanitizers_test.cpp
                LINK quantcheck_test_shell nlohmann_json::nlohmann_json LABEL cli)
target_compile_definitions(guards_test PRIVATE QUANTCHECK_GUARDS_PLUGIN="$<TARGET_FILE:guards_plugin>"
  QUANTCHECK_CLANG="$<$<BOOL:${QUANTCHECK_HAS_CLANG}>:${QUANTCHECK_CLANG}>")
add_dependencies(guards_test guards_plugin)
quantcheck_test(campaign_test SOURCES tests/campaign_test.cpp LINK quantcheck_test_shell LABEL fuzz slow)
quantcheck_test(known_test SOURCES tests/known_test.cpp LINK quantcheck_test_shell LABEL cli)
quantcheck_test(corpus_case_test SOURCES tests/corpus_test.cpp LINK quantcheck_test_shell FOUND_LATER)
quantcheck_test(fuzz_test SOURCES tests/fuzz_test.cpp LINK quantcheck_test_shell LABEL fuzz)

# This test is the short form of ./run soak.
find_package(Python3 COMPONENTS Interpreter)
if(TARGET quantcheck-fuzzer AND Python3_FOUND)
  add_test(NAME soak COMMAND Python3::Interpreter "${PROJECT_SOURCE_DIR}/benchmarks/soak.py"
           --program $<TARGET_FILE:quantcheck> --known "${PROJECT_SOURCE_DIR}/corpus/cases"
           --folder "${CMAKE_CURRENT_BINARY_DIR}/soak" --cases 100000 --jobs 1
           --plugin $<TARGET_FILE:stress_plugin> --kernel right/path-by-shape)
else()
  add_test(NAME soak COMMAND sh -c "echo 'SKIPPED: it needs the fuzzer and Python 3'; exit 77")
endif()
set_tests_properties(soak PROPERTIES LABELS "fuzz;slow" SKIP_RETURN_CODE 77)
