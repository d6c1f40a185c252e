# TFLite's packages export no C API, so its adapter is a Python package. The same package runs a
# user's delegate, and is therefore copied whether or not an interpreter with TFLite is found.
file(GLOB modules CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" quantcheck_tflite/*.py)
foreach(module IN LISTS modules)
  configure_file(${module} "${QUANTCHECK_RUNTIME_DIR}/python/${module}" COPYONLY)
endforeach()

quantcheck_library_folders(library_folders tflite)
find_program(python python PATHS ${library_folders} PATH_SUFFIXES bin NO_DEFAULT_PATH NO_CACHE)
set(library_remedy "run ./run frameworks")
if(NOT library_folders)
  set(library_missing "${library_remedy}")
elseif(NOT python)
  set(library_missing "there is no bin/python in ${library_folders}")
endif()
quantcheck_register(tflite tflite/ "${python}" "${python}")
quantcheck_confirm_with("${python}" "${CMAKE_CURRENT_SOURCE_DIR}/confirm_tflite.py")

target_sources(quantcheck_reproducers PRIVATE script.cpp)
