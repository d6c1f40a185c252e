set(QUANTCHECK_GGML "" CACHE STRING
    "Folders with the headers and shared libraries of a ggml to test in place of conda-forge's")

set(folders ${QUANTCHECK_GGML})
if(NOT folders AND "${QUANTCHECK_FRAMEWORKS}/ggml/installed" IN_LIST installed)
  set(folders "${QUANTCHECK_FRAMEWORKS}/ggml")
endif()
if(NOT folders)
  return()
endif()

# In an installation, or in the source and build folders of ggml or of llama.cpp.
find_path(ggml_headers ggml-backend.h PATHS ${folders} PATH_SUFFIXES include ggml/include
          NO_DEFAULT_PATH NO_CACHE)
find_library(ggml_base libggml-base.so PATHS ${folders} PATH_SUFFIXES lib lib64 bin src
             NO_DEFAULT_PATH NO_CACHE)
get_filename_component(folder "${ggml_base}" DIRECTORY)
file(GLOB back_ends "${folder}/libggml-cpu*.so" "${folder}/../bin/libggml-cpu*.so")
if(NOT ggml_headers OR NOT ggml_base OR NOT back_ends)
  message(FATAL_ERROR "ggml-backend.h, libggml-base.so or libggml-cpu*.so is missing in ${folders}")
endif()

# libggml.so is left out, since it loads every other back end too.
quantcheck_plugin(ggml SOURCES ggml.cpp LINK "${ggml_base}" ${CMAKE_DL_LIBS})
target_include_directories(quantcheck_ggml SYSTEM PRIVATE "${ggml_headers}")
target_link_options(quantcheck_ggml PRIVATE "LINKER:-rpath,${folder}")
list(TRANSFORM back_ends REPLACE "/bin/\\.\\./bin/" "/bin/")
list(REMOVE_DUPLICATES back_ends)
list(JOIN back_ends "\",\"" back_ends)
target_compile_definitions(quantcheck_ggml PRIVATE "QUANTCHECK_GGML_BACK_ENDS=\"${back_ends}\"")
