add_library(quantcheck_kernel INTERFACE)
add_library(quantcheck::kernel ALIAS quantcheck_kernel)
set_target_properties(quantcheck_kernel PROPERTIES EXPORT_NAME kernel)
target_include_directories(quantcheck_kernel INTERFACE
  "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>" $<INSTALL_INTERFACE:include>)

add_library(quantcheck_adapter OBJECT adapter.cpp layer.cpp)
target_include_directories(quantcheck_adapter PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(quantcheck_adapter PUBLIC quantcheck_kernel)

add_library(quantcheck_scalar STATIC builtin/formats.cpp builtin/scalar.cpp)
target_include_directories(quantcheck_scalar PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(quantcheck_scalar PUBLIC quantcheck_kernel)

quantcheck_plugin(builtin SOURCES builtin/builtin.cpp LINK quantcheck_scalar)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_sources(quantcheck_builtin PRIVATE builtin/avx2.cpp builtin/avx2_blocks.cpp
                 builtin/avx2_microkernels.cpp)
endif()

add_subdirectory(python)

# For TFLite's interpreter, and for the build line of an exported program.
file(GLOB frameworks CONFIGURE_DEPENDS "${QUANTCHECK_FRAMEWORKS}/*/installed")
if(frameworks)
  file(WRITE "${QUANTCHECK_RUNTIME_DIR}/frameworks-folder" "${QUANTCHECK_FRAMEWORKS}")
else()
  file(REMOVE "${QUANTCHECK_RUNTIME_DIR}/frameworks-folder")
endif()

if(QUANTCHECK_LIBRARIES OR QUANTCHECK_TESTS)
  quantcheck_plugin(planted
    SOURCES planted/arithmetic.cpp planted/concat.cpp planted/formats.cpp planted/geometry.cpp
            planted/libraries.cpp planted/memory.cpp planted/modes.cpp planted/parameters.cpp
            planted/planted.cpp planted/threads.cpp
    LINK quantcheck_scalar)
  add_subdirectory(libraries)
endif()
if(QUANTCHECK_TESTS)
  add_subdirectory(confirm)
  include(libraries/tests.cmake)
endif()
