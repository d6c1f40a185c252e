# Builds the worker for kernels in Python. The interpreter loads the ordinary worker as a library,
# so these kernels get the same supervisor, guard pages and protocol as any plugin. Building this
# needs no Python. The module that a plugin imports is in the top-level folder python/.
set(folder "${QUANTCHECK_RUNTIME_DIR}/python")

add_library(quantcheck_python_worker MODULE bridge.c ${QUANTCHECK_WORKER_SOURCES})
target_include_directories(quantcheck_python_worker PRIVATE "${QUANTCHECK_WORKER_INCLUDES}")
target_compile_definitions(quantcheck_python_worker PRIVATE _GNU_SOURCE main=worker_main)
target_link_libraries(quantcheck_python_worker PRIVATE quantcheck_kernel ${CMAKE_DL_LIBS})
set_target_properties(quantcheck_python_worker PROPERTIES
  UNITY_BUILD OFF PREFIX "" OUTPUT_NAME quantcheck-worker LIBRARY_OUTPUT_DIRECTORY "${folder}")
add_dependencies(quantcheck_runtime quantcheck_python_worker)

foreach(script quantcheck_runner.py quantcheck_worker.py)
  configure_file(${script} "${folder}/${script}" COPYONLY)
endforeach()

if(QUANTCHECK_TESTS)
  add_library(test_delegate MODULE tests/test_delegate.c)
  target_link_libraries(test_delegate PRIVATE m)
endif()
