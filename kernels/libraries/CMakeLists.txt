# One plugin per library. Each also needs a line in properties/catalog.cpp.

# For libraries that have no way to tell their version: the date in Debian's.
function(use_debian_version target package)
  execute_process(COMMAND dpkg-query --show "--showformat=\${Version}" ${package}
                  OUTPUT_VARIABLE version ERROR_QUIET)
  if(version MATCHES "git([0-9][0-9][0-9][0-9])([0-9][0-9])([0-9][0-9])")
    set(version "${CMAKE_MATCH_1}-${CMAKE_MATCH_2}-${CMAKE_MATCH_3}")
  endif()
  target_compile_definitions(${target} PRIVATE QUANTCHECK_LIBRARY_VERSION="${version}")
endfunction()

find_package(OpenMP COMPONENTS CXX)

# XNNPACK ships no CMake package.
find_library(XNNPACK_LIBRARY XNNPACK)
find_library(PTHREADPOOL_LIBRARY pthreadpool)
find_library(CPUINFO_LIBRARY cpuinfo)
if(XNNPACK_LIBRARY AND PTHREADPOOL_LIBRARY AND CPUINFO_LIBRARY)
  quantcheck_plugin(xnnpack SOURCES xnnpack.cpp
                    LINK ${XNNPACK_LIBRARY} ${PTHREADPOOL_LIBRARY} ${CPUINFO_LIBRARY})
  use_debian_version(quantcheck_xnnpack libxnnpack-dev)
endif()

# Debian's package for oneDNN fails to load without OpenCL.
find_package(OpenCL QUIET)
if(OpenCL_FOUND AND OpenMP_FOUND)
  find_package(dnnl 2 CONFIG QUIET)
endif()
if(dnnl_FOUND)
  quantcheck_plugin(onednn2 SOURCES onednn.cpp LINK DNNL::dnnl OpenMP::OpenMP_CXX)
endif()
