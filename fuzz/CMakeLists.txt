quantcheck_library(quantcheck_fuzz
  SOURCES campaign.cpp feedback.cpp frontier.cpp fuzzer.cpp hints.cpp input_store.cpp mutations.cpp mutator.cpp workdir.cpp
  PUBLIC quantcheck_reports)

if(QUANTCHECK_TESTS)
  quantcheck_test(mutator_test SOURCES tests/feedback_test.cpp tests/frontier_test.cpp tests/mutator_test.cpp
                  LINK quantcheck_fuzz LABEL fuzz)
endif()

if(NOT QUANTCHECK_FUZZER)
  quantcheck_report(fuzz "SKIPPED: QUANTCHECK_FUZZER is off")
  return()
elseif(NOT QUANTCHECK_HAS_CLANG)
  quantcheck_report(fuzz "SKIPPED: install clang 16 or newer, with libFuzzer (libclang-rt-dev)")
  return()
endif()
quantcheck_report(fuzz "with ${QUANTCHECK_CLANG}")

set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
set(engine -fsanitize=fuzzer)
if(QUANTCHECK_FUZZING_ENGINE)
  separate_arguments(engine UNIX_COMMAND "${QUANTCHECK_FUZZING_ENGINE}")
  set(sanitizers "")
endif()

function(fuzz_target name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINK;COMPILE")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LINK} ${engine})
  quantcheck_use_clang(${name} COMPILE ${sanitizers} ${arg_COMPILE} LINK ${sanitizers})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/libexec")
endfunction()

# None of this is instrumented for coverage: see feedback.h.
fuzz_target(quantcheck-fuzzer LINK quantcheck_fuzz SOURCES engine/entry.cpp)

add_executable(quantcheck-chooser engine/chooser.c ../worker/c/linux/channel.c ../worker/c/message.c)
target_include_directories(quantcheck-chooser PRIVATE "${PROJECT_SOURCE_DIR}" "${QUANTCHECK_WORKER_INCLUDES}")
target_compile_definitions(quantcheck-chooser PRIVATE _GNU_SOURCE)
set_target_properties(quantcheck-chooser PROPERTIES UNITY_BUILD OFF LINKER_LANGUAGE CXX
                      RUNTIME_OUTPUT_DIRECTORY "${QUANTCHECK_RUNTIME_DIR}")
quantcheck_use_clang(quantcheck-chooser LINK -fsanitize=fuzzer)
add_dependencies(quantcheck-fuzzer quantcheck-chooser)

function(instrumented_plugin name)
  add_library(${name} MODULE ${ARGN})
  target_include_directories(${name} PRIVATE "${PROJECT_SOURCE_DIR}")
  target_link_libraries(${name} PRIVATE quantcheck_kernel)
  quantcheck_use_clang(${name} COMPILE -fsanitize=fuzzer-no-link ${sanitizers})
endfunction()

get_target_property(scalar_sources quantcheck_scalar SOURCES)
list(TRANSFORM scalar_sources PREPEND ../kernels/)
instrumented_plugin(builtin-fuzz ../kernels/adapter.cpp ../kernels/layer.cpp ${scalar_sources}
                    ${QUANTCHECK_BUILTIN_SOURCES})
set_target_properties(builtin-fuzz PROPERTIES PREFIX "" EXPORT_COMPILE_COMMANDS OFF
                      LIBRARY_OUTPUT_DIRECTORY "${QUANTCHECK_RUNTIME_DIR}")
add_dependencies(quantcheck-fuzzer builtin-fuzz)

if(QUANTCHECK_TESTS)
  instrumented_plugin(fuzz_test_plugin tests/test_plugin.c)
endif()
if(QUANTCHECK_TESTS OR QUANTCHECK_FUZZING_ENGINE)
  add_subdirectory(parsers)
endif()
