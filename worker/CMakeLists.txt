# Defines `target` as a worker. It exports the hooks of trace.c and sanitizer_hooks.c to the plugins
# that it loads.
function(quantcheck_worker target)
  add_executable(${target} ${QUANTCHECK_WORKER_SOURCES} ${ARGN})
  target_include_directories(${target} PRIVATE "${QUANTCHECK_WORKER_INCLUDES}")
  target_compile_definitions(${target} PRIVATE _GNU_SOURCE)
  target_link_libraries(${target} PRIVATE quantcheck_kernel ${CMAKE_DL_LIBS})
  target_link_options(${target} PRIVATE "LINKER:--export-dynamic-symbol=__*san*")
  set_target_properties(${target} PROPERTIES UNITY_BUILD OFF
                        RUNTIME_OUTPUT_DIRECTORY "${QUANTCHECK_RUNTIME_DIR}")
  add_dependencies(quantcheck_runtime ${target})
endfunction()

quantcheck_worker(quantcheck-worker c/linux/allocator.c)
# This worker is for a sanitizer whose runtime is a shared library, as GCC's are. Such a runtime
# brings its own allocator.
quantcheck_worker(quantcheck-worker-preloaded)

# Clang expects the program to bring the sanitizer's runtime: see sanitizers.h. The worker is linked
# as C++, for the part of UBSan that checks virtual calls.
function(quantcheck_sanitized_worker name sanitizers)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "SOURCES;COMPILE")
  quantcheck_worker(quantcheck-worker-${name} ${arg_SOURCES})
  set_target_properties(quantcheck-worker-${name} PROPERTIES LINKER_LANGUAGE CXX)
  quantcheck_use_clang(quantcheck-worker-${name} COMPILE ${arg_COMPILE} LINK -fsanitize=${sanitizers})
  set_target_properties(quantcheck-worker-${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endfunction()

if(QUANTCHECK_HAS_CLANG)
  quantcheck_sanitized_worker(asan address,undefined)
endif()
# An engine such as OSS-Fuzz builds everything with ASan, which cannot be combined with the other
# sanitizers.
if(QUANTCHECK_HAS_CLANG AND NOT QUANTCHECK_FUZZING_ENGINE)
  quantcheck_sanitized_worker(ubsan undefined SOURCES c/linux/allocator.c COMPILE -DQUANTCHECK_UBSAN)
  if(QUANTCHECK_X86_64 OR QUANTCHECK_AARCH64)
    quantcheck_sanitized_worker(tsan thread,undefined)
    # MemorySanitizer must see every store, the worker's too.
    quantcheck_sanitized_worker(msan memory,undefined
                                COMPILE -fsanitize=memory -DQUANTCHECK_MEMORY_SANITIZER)
  endif()
endif()

find_library(DW_LIBRARY dw REQUIRED)
find_library(ELF_LIBRARY elf REQUIRED)
quantcheck_library(quantcheck_worker
  SOURCES arm_attributes.cpp catalog.cpp connection.cpp pipes.cpp cores.cpp encoding.cpp firmware.cpp sanitizers.cpp
          spawn.cpp stack.cpp symbols.cpp worker.cpp
  PUBLIC quantcheck_corpus Threads::Threads
  PRIVATE quantcheck_kernel nlohmann_json::nlohmann_json ${DW_LIBRARY} ${ELF_LIBRARY} ${CMAKE_DL_LIBS})
add_dependencies(quantcheck_worker quantcheck_runtime)

if(QUANTCHECK_TESTS)
  quantcheck_test(worker_test SOURCES tests/cores_test.cpp tests/worker_test.cpp LINK quantcheck_worker LABEL unit)
  target_compile_definitions(worker_test PRIVATE QUANTCHECK_TEST_PLUGIN="$<TARGET_FILE:test_plugin>")
  add_dependencies(worker_test test_plugin)
endif()
