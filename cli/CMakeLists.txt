add_executable(quantcheck arguments.cpp check_command.cpp common.cpp generate_command.cpp
               inspect_commands.cpp main.cpp replay_command.cpp)
target_compile_definitions(quantcheck PRIVATE QUANTCHECK_VERSION="${PROJECT_VERSION}")
target_link_libraries(quantcheck PRIVATE quantcheck_reports CLI11::CLI11)
set_target_properties(quantcheck PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
