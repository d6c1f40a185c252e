# The script of the target `oss-fuzz`. It copies each shared library that the fuzzers, workers and
# plugins in BUILD need to its lib/dependencies.
cmake_minimum_required(VERSION 3.25)

set(folder "${BUILD}/lib/dependencies")
file(REMOVE_RECURSE "${folder}") # Or the last copies would be found in place of the originals.

file(GLOB programs "${BUILD}/libexec/*" "${BUILD}/lib/quantcheck/quantcheck-worker*")
file(GLOB plugins "${BUILD}/lib/quantcheck/*.so")
list(FILTER plugins EXCLUDE REGEX "${EXCEPT}")
# glibc's libraries work only with their own loader, so they are not copied.
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${programs} MODULES ${plugins}
     PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|mvec|dl|pthread|rt|resolv|util)\\.so"
     RESOLVED_DEPENDENCIES_VAR libraries)

file(MAKE_DIRECTORY "${folder}")
foreach(library IN LISTS libraries)
  get_filename_component(name "${library}" NAME)
  file(COPY_FILE "${library}" "${folder}/${name}")
endforeach()
