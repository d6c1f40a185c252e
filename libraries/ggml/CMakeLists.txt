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
  list(JOIN back_ends "\",\"" back_ends)
  file(CONFIGURE OUTPUT ggml_back_ends.h CONTENT "#define QUANTCHECK_GGML_BACK_ENDS \"@back_ends@\"\n" @ONLY)
  target_include_directories(${library_target} INTERFACE "${CMAKE_CURRENT_BINARY_DIR}")
  target_link_libraries(${library_target} INTERFACE ${CMAKE_DL_LIBS})
endif()
quantcheck_adapter(ggml PREFIX ggml/ SOURCES adapter.cpp)

quantcheck_confirm_with_program(confirm.cpp)

quantcheck_replay_test(ggml/cpu tests/offset-and-f16-step.json)
