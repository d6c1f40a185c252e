# Copies each shared library that the PROGRAMS, fuzzers, workers and plugins in BUILD need to its
# lib/dependencies. It leaves out the plugins that match EXCEPT, and the libraries that match
# ALSO_PROVIDED. The target `oss-fuzz` and the wheel use it.
cmake_minimum_required(VERSION 3.25)

set(folder "${BUILD}/lib/dependencies")
file(REMOVE_RECURSE "${folder}") # Or the last copies would be found in place of the originals.

file(GLOB programs "${BUILD}/libexec/*" "${BUILD}/lib/quantcheck/quantcheck-worker*")
file(GLOB plugins "${BUILD}/lib/quantcheck/*.so")
if(EXCEPT)
  list(FILTER plugins EXCLUDE REGEX "${EXCEPT}")
endif()
# glibc's libraries work only with their own loader, so they are not copied.
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${PROGRAMS} ${programs} MODULES ${plugins}
     PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|mvec|dl|pthread|rt|resolv|util)\\.so" ${ALSO_PROVIDED}
     RESOLVED_DEPENDENCIES_VAR libraries)

file(MAKE_DIRECTORY "${folder}")
foreach(library IN LISTS libraries)
  get_filename_component(name "${library}" NAME)
  file(COPY_FILE "${library}" "${folder}/${name}")
endforeach()
