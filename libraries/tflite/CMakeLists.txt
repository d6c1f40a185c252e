# TFLite's packages export no C API, so its adapter is a Python package, with one C++ module that
# writes the models. The same package runs a user's delegate, and is therefore built whether or not
# an interpreter with TFLite is found.
file(GLOB modules CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" quantcheck_tflite/*.py
     quantcheck_tflite/*.json)
foreach(module IN LISTS modules)
  configure_file(${module} "${QUANTCHECK_RUNTIME_DIR}/python/${module}" COPYONLY)
endforeach()

get_property(why_no_writer GLOBAL PROPERTY quantcheck_why_no_tflite)
set(package "${QUANTCHECK_RUNTIME_DIR}/python/quantcheck_tflite")
if(why_no_writer)
  file(REMOVE "${package}/model_bridge.so")
else()
  add_library(quantcheck_tflite_bridge MODULE model_bridge.cpp)
  target_link_libraries(quantcheck_tflite_bridge PRIVATE quantcheck_problem_case)
  set_target_properties(quantcheck_tflite_bridge PROPERTIES
    PREFIX "" OUTPUT_NAME model_bridge LIBRARY_OUTPUT_DIRECTORY "${package}")
  add_dependencies(quantcheck_runtime quantcheck_tflite_bridge)
endif()

quantcheck_library_folders(library_folders tflite)
find_program(python python PATHS ${library_folders} PATH_SUFFIXES bin NO_DEFAULT_PATH NO_CACHE)
set(library_remedy "run ./run frameworks")
if(why_no_writer)
  set(library_missing "${why_no_writer}")
elseif(NOT library_folders)
  set(library_missing "${library_remedy}")
elseif(NOT python)
  set(library_missing "there is no bin/python in ${library_folders}")
endif()
quantcheck_register(tflite tflite/ "${python}" "${python}")
quantcheck_confirm_with("${python}" "${CMAKE_CURRENT_SOURCE_DIR}/confirm_tflite.py")

# An exported script allows the errors that the adapter declares.
file(READ quantcheck_tflite/accuracy.json accuracy)
file(CONFIGURE OUTPUT ../tflite_accuracy.inc CONTENT "R\"json(${accuracy})json\"\n")
target_sources(quantcheck_reproducers PRIVATE script.cpp)
target_link_libraries(quantcheck_reproducers PRIVATE nlohmann_json::nlohmann_json)
