add_executable(quantcheck arguments.cpp check_command.cpp common.cpp generate_command.cpp
               inspect_commands.cpp main.cpp model_commands.cpp replay_command.cpp)
target_compile_definitions(quantcheck PRIVATE QUANTCHECK_VERSION="${PROJECT_VERSION}")
target_link_libraries(quantcheck PRIVATE quantcheck_models quantcheck_reports CLI11::CLI11)
set_target_properties(quantcheck PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

if(QUANTCHECK_TESTS)
  add_library(test_plugin MODULE test_plugin.c)
  target_link_libraries(test_plugin PRIVATE quantcheck_kernel m)
  quantcheck_test(cli_test SOURCES cli_test.cpp
                  LINK quantcheck_properties nlohmann_json::nlohmann_json LABEL cli)
  target_compile_definitions(cli_test PRIVATE QUANTCHECK_PROGRAM="$<TARGET_FILE:quantcheck>"
                             QUANTCHECK_TEST_PLUGIN="$<TARGET_FILE:test_plugin>")
  add_dependencies(cli_test quantcheck test_plugin)
endif()
