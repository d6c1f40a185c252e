# OSS-Fuzz runs the fuzzers on machines that have none of the build's packages. So the shared
# libraries that they link travel in lib/dependencies, and are found relative to each binary.

# These three paths serve a fuzzer beside lib/, a fuzzer in libexec/, and the files in
# lib/quantcheck/. Unlike DT_RUNPATH, the older DT_RPATH also applies to what those libraries load.
list(APPEND CMAKE_BUILD_RPATH "$ORIGIN/lib/dependencies" "$ORIGIN/../lib/dependencies"
     "$ORIGIN/../dependencies")
add_link_options("LINKER:--disable-new-dtags")

# The target `oss-fuzz` builds the given targets and then gathers their libraries. It leaves out the
# libraries of any plugin whose path matches `except`.
function(quantcheck_oss_fuzz_target except)
  add_custom_target(oss-fuzz VERBATIM
    COMMAND "${CMAKE_COMMAND}" "-DBUILD=${PROJECT_BINARY_DIR}" "-DEXCEPT=${except}"
            -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/gather_libraries.cmake")
  add_dependencies(oss-fuzz ${ARGN})
  # The worker defines malloc, so it crashes with the ASan that CFLAGS asks for. A plugin that needs
  # a sanitizer's runtime is handed to quantcheck-worker-asan, as in any build.
  target_compile_options(quantcheck-worker PRIVATE -fno-sanitize=all)
  target_link_options(quantcheck-worker PRIVATE -fno-sanitize=all)
endfunction()
