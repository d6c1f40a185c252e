# Compiler options, and functions for the kinds of target that the folders define.

# The program finds its worker and its kernel libraries here, relative to itself.
set(QUANTCHECK_RUNTIME_DIR "${PROJECT_BINARY_DIR}/lib/quantcheck")

string(REGEX MATCH "^(x86_64|AMD64)$" QUANTCHECK_X86_64 "${CMAKE_SYSTEM_PROCESSOR}")
string(REGEX MATCH "^(aarch64|arm64)$" QUANTCHECK_AARCH64 "${CMAKE_SYSTEM_PROCESSOR}")

# A compiler that we have not tried will have new warnings, which must not stop a user's build.
set(CMAKE_COMPILE_WARNING_AS_ERROR ${QUANTCHECK_STRICT})
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers)
# Clang blames its caller for what std::stable_sort uses inside libstdc++ 12.
add_compile_options($<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)
# A fused multiply-add rounds once where the rounding models round twice.
add_compile_options(-ffp-contract=off)
# At -O2, GCC vectorizes only loops whose length it knows.
add_compile_options(-ftree-vectorize)
# Without this, position-independent code inlines no function that another library could replace.
add_compile_options(-fno-semantic-interposition)

# Inside a project that names no build type, the oracle would run unoptimized.
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  add_compile_options(-O2)
endif()

# Compiling a target's C++ files together parses the standard headers once, which halves the time of
# a build and of clang-tidy. So names in anonymous namespaces must differ within a target.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 12)
endif()

function(quantcheck_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;PUBLIC;PRIVATE")
  add_library(${name} STATIC ${arg_SOURCES})
  target_include_directories(${name} PUBLIC "${PROJECT_SOURCE_DIR}")
  target_link_libraries(${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()

# Defines a library of kernels, which the worker loads through kernel.h like any user's plugin.
function(quantcheck_plugin name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINK")
  add_library(quantcheck_${name} MODULE ${arg_SOURCES})
  target_link_libraries(quantcheck_${name} PRIVATE quantcheck_adapter ${arg_LINK})
  set_target_properties(quantcheck_${name} PROPERTIES
    PREFIX "" OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY "${QUANTCHECK_RUNTIME_DIR}")
  add_dependencies(quantcheck_runtime quantcheck_${name})
endfunction()

add_custom_target(quantcheck_runtime)

# Adds a plugin to plugins.json, which tells the program what plugins come with it. `quantcheck
# list` shows `reason` if the plugin's file is missing.
function(quantcheck_list_plugin name prefix reason)
  string(REGEX REPLACE "([\\\"])" "\\\\\\1" reason "${reason}")
  get_property(entries GLOBAL PROPERTY quantcheck_plugins)
  if(entries)
    string(APPEND entries ",\n")
  endif()
  string(APPEND entries "{\"name\": \"${name}\", \"prefix\": \"${prefix}\", \"if_missing\": \"${reason}\"}")
  set_property(GLOBAL PROPERTY quantcheck_plugins "${entries}")
endfunction()

function(quantcheck_write_plugin_list)
  get_property(entries GLOBAL PROPERTY quantcheck_plugins)
  file(WRITE "${QUANTCHECK_RUNTIME_DIR}/plugins.json" "[\n${entries}\n]\n")
endfunction()
