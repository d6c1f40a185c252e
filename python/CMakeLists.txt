# Builds the Python package. Under pip, this is the wheel: see wheel.cmake. Otherwise it is an
# importable copy in the build folder, for quantcheck's own tests and benchmarks.

# A plugin imports this part, which needs no compiled module and so suits any interpreter.
if(NOT SKBUILD)
  foreach(name __init__ _bridge _contract _plugin _problem _worker)
    configure_file(quantcheck/${name}.py "${QUANTCHECK_RUNTIME_DIR}/python/quantcheck/${name}.py" COPYONLY)
  endforeach()
  if(NOT QUANTCHECK_TESTS)
    return()
  elseif(NOT EXISTS "${QUANTCHECK_FRAMEWORKS}/python/installed")
    add_test(NAME python_test COMMAND sh -c "echo 'SKIPPED: run ./run frameworks'; exit 77")
    set_tests_properties(python_test PROPERTIES LABELS python SKIP_RETURN_CODE 77)
    return()
  endif()
  set(Python_EXECUTABLE "${QUANTCHECK_FRAMEWORKS}/python/bin/python")
endif()

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(quantcheck_native NOMINSIZE NB_SUPPRESS_WARNINGS native/arrays.cpp native/caffe2.cpp
                    native/cases.cpp native/generator.cpp native/module.cpp native/verdict.cpp
                    native/wrong_part.cpp ../libraries/problem_case.cpp)
set_target_properties(nanobind-static PROPERTIES COMPILE_WARNING_AS_ERROR OFF EXPORT_COMPILE_COMMANDS OFF)
target_compile_options(nanobind-static PRIVATE -w)
target_compile_definitions(quantcheck_native PRIVATE QUANTCHECK_VERSION="${PROJECT_VERSION}")
target_link_libraries(quantcheck_native PRIVATE quantcheck_problems quantcheck_hypotheses
                      nlohmann_json::nlohmann_json)
target_link_options(quantcheck_native PRIVATE LINKER:--exclude-libs,ALL)
set(package "${CMAKE_CURRENT_BINARY_DIR}/quantcheck")
set_target_properties(quantcheck_native PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY "${package}")

if(SKBUILD)
  include(wheel.cmake)
  return()
endif()

file(GLOB modules CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" quantcheck/*.py)
file(MAKE_DIRECTORY "${package}/_installed/bin")
foreach(module IN LISTS modules)
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/${module}" "${CMAKE_CURRENT_BINARY_DIR}/${module}" SYMBOLIC)
endforeach()
file(CREATE_LINK "${PROJECT_BINARY_DIR}/quantcheck" "${package}/_installed/bin/quantcheck" SYMBOLIC)
file(CREATE_LINK "${PROJECT_BINARY_DIR}/lib" "${package}/_installed/lib" SYMBOLIC)
add_dependencies(quantcheck_native quantcheck)

add_test(NAME python_test COMMAND Python::Interpreter -m pytest "${CMAKE_CURRENT_SOURCE_DIR}/tests")
set_tests_properties(python_test PROPERTIES LABELS python COST 100 ENVIRONMENT
  "PYTHONPATH=${CMAKE_CURRENT_BINARY_DIR};PYTEST_PLUGINS=quantcheck.pytest_plugin")
add_test(NAME wheel_test COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/tests/wheel_test.sh" "${Python_EXECUTABLE}")
set_tests_properties(wheel_test PROPERTIES LABELS "python;package;slow" COST 1000)
