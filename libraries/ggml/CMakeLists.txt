# libggml.so is left out, since it loads every other back end too.
quantcheck_find_library(FRAMEWORK ggml HEADERS ggml-backend.h HEADER_FOLDERS ggml/include
                        LIBRARIES ggml-base)
if(NOT library_missing)
  cmake_path(GET library_file PARENT_PATH folder)
  cmake_path(GET folder PARENT_PATH parent)
  file(GLOB back_ends "${folder}/libggml-cpu*.so" "${parent}/bin/libggml-cpu*.so")
  list(REMOVE_DUPLICATES back_ends)
  if(NOT back_ends)
    set(library_missing "there is no libggml-cpu*.so in ${folder}")
  endif()
  set(back_end_files ${back_ends})
  list(JOIN back_ends "\",\"" back_ends)
  file(CONFIGURE OUTPUT ggml_back_ends.h CONTENT "#define QUANTCHECK_GGML_BACK_ENDS \"@back_ends@\"\n" @ONLY)
  target_include_directories(${library_target} INTERFACE "${CMAKE_CURRENT_BINARY_DIR}")
  target_link_libraries(${library_target} INTERFACE ${CMAKE_DL_LIBS})
endif()
quantcheck_adapter(ggml PREFIX ggml/ SOURCES adapter.cpp)

quantcheck_confirm_with_program(confirm.cpp)

if(QUANTCHECK_TESTS AND TARGET quantcheck_ggml)
  add_executable(ggml_criterion criterion.cpp)
  target_link_libraries(ggml_criterion PRIVATE quantcheck_properties quantcheck_kernel ${library_target})

  # A build with several back ends has some that this CPU may be unable to run.
  if(back_end_files MATCHES "/libggml-cpu.so$")
    add_library(vec_dot_plugin MODULE tests/vec_dot_plugin.c)
    target_link_libraries(vec_dot_plugin PRIVATE quantcheck_kernel ${back_end_files} ${library_target} m)
    set(check quantcheck check --plugin $<TARGET_FILE:vec_dot_plugin> --corpus "${CMAKE_CURRENT_BINARY_DIR}/found")
    add_test(NAME adapters/ggml/vec-dot COMMAND ${check} --cases 300)
    add_test(NAME adapters/ggml/vec-dot-on-a-model
             COMMAND ${check} --model "${PROJECT_SOURCE_DIR}/models/tests/data/twelve-types.gguf")
    set_tests_properties(adapters/ggml/vec-dot adapters/ggml/vec-dot-on-a-model PROPERTIES LABELS unit)
  endif()
endif()

quantcheck_replay_test(ggml/cpu tests/offset-and-f16-step.json)
