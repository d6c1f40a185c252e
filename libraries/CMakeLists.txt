# Each folder here with a CMakeLists.txt is a library. docs/architecture.md says how to add one.
include(library.cmake)

# A test finds the worker in the folder above its own.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

# ./run frameworks writes each `installed` file last.
file(GLOB installed_frameworks CONFIGURE_DEPENDS "${QUANTCHECK_FRAMEWORKS}/*/installed")

quantcheck_library(quantcheck_reproducers SOURCES reproducers.cpp PUBLIC quantcheck_models)
target_include_directories(quantcheck_reproducers PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")

# A plugin that gives its library a model links this. The plugin exports none of the code that comes
# with it, so no symbol can clash with one of the library's.
quantcheck_library(quantcheck_problem_case SOURCES problem_case.cpp
                   PUBLIC quantcheck_model_writers quantcheck_kernel)
target_link_options(quantcheck_problem_case INTERFACE LINKER:--exclude-libs,ALL LINKER:--as-needed)

file(GLOB libraries CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */CMakeLists.txt)
foreach(library IN LISTS libraries)
  cmake_path(GET library PARENT_PATH library)
  add_subdirectory(${library})
endforeach()

get_property(programs GLOBAL PROPERTY quantcheck_programs)
file(CONFIGURE OUTPUT programs.inc CONTENT "${programs}")

if(QUANTCHECK_TESTS)
  quantcheck_test(programs_test SOURCES tests/programs_test.cpp
                  LINK quantcheck_reproducers quantcheck_test_shell FOUND_LATER)
  target_compile_definitions(programs_test PRIVATE QUANTCHECK_FRAMEWORKS="${QUANTCHECK_FRAMEWORKS}")
endif()
