if(CMAKE_VERSION VERSION_LESS 3.19)
  set(quantcheck_FOUND FALSE)
  set(quantcheck_NOT_FOUND_MESSAGE "quantcheck needs CMake 3.19 or newer")
  return()
endif()
# quantcheck::oracle is a shared library for the host. Importing it must not cause a warning on a
# target that has no shared libraries.
get_property(quantcheck_has_shared GLOBAL PROPERTY TARGET_SUPPORTS_SHARED_LIBS)
set_property(GLOBAL PROPERTY TARGET_SUPPORTS_SHARED_LIBS TRUE)
include("${CMAKE_CURRENT_LIST_DIR}/quantcheck-targets.cmake")
set_property(GLOBAL PROPERTY TARGET_SUPPORTS_SHARED_LIBS ${quantcheck_has_shared})
include("${CMAKE_CURRENT_LIST_DIR}/add_properties.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/cortex_m.cmake")
