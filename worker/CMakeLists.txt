# `target` is a worker that exports the hooks of trace.c to the plugins that it loads.
function(quantcheck_worker target)
  add_executable(${target} ${QUANTCHECK_WORKER_SOURCES} ${ARGN})
  target_compile_definitions(${target} PRIVATE _GNU_SOURCE)
  target_link_libraries(${target} PRIVATE quantcheck_kernel ${CMAKE_DL_LIBS})
  target_link_options(${target} PRIVATE "LINKER:--export-dynamic-symbol=__san*")
  set_target_properties(${target} PROPERTIES UNITY_BUILD OFF
                        RUNTIME_OUTPUT_DIRECTORY "${QUANTCHECK_RUNTIME_DIR}")
  add_dependencies(quantcheck_runtime ${target})
endfunction()

quantcheck_worker(quantcheck-worker c/allocator.c)

find_library(DW_LIBRARY dw REQUIRED)
find_library(ELF_LIBRARY elf REQUIRED)
quantcheck_library(quantcheck_worker
  SOURCES catalog.cpp connection.cpp cores.cpp encoding.cpp fibers.cpp firmware.cpp spawn.cpp stack.cpp
          symbols.cpp worker.cpp
  PUBLIC quantcheck_corpus Threads::Threads
  PRIVATE quantcheck_kernel nlohmann_json::nlohmann_json ${DW_LIBRARY} ${ELF_LIBRARY})
add_dependencies(quantcheck_worker quantcheck_runtime)

if(QUANTCHECK_TESTS)
  quantcheck_test(worker_test SOURCES cores_test.cpp fibers_test.cpp LINK quantcheck_worker LABEL unit)
  target_compile_definitions(worker_test PRIVATE QUANTCHECK_TEST_PLUGIN="$<TARGET_FILE:test_plugin>")
  add_dependencies(worker_test test_plugin)
endif()
