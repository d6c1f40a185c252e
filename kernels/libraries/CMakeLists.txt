# One plugin per library. Each also needs a line in worker/catalog.cpp.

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
  quantcheck_plugin(xnnpack SOURCES xnnpack.cpp xnnpack_threads.cpp
                    LINK ${XNNPACK_LIBRARY} ${PTHREADPOOL_LIBRARY} ${CPUINFO_LIBRARY})
  use_debian_version(quantcheck_xnnpack libxnnpack-dev)
endif()

# Debian's package for oneDNN fails to load without OpenCL.
find_package(OpenCL QUIET)
if(OpenCL_FOUND AND OpenMP_FOUND)
  find_package(dnnl 2 CONFIG QUIET)
endif()
if(dnnl_FOUND)
  quantcheck_plugin(onednn2 SOURCES onednn.cpp onednn_request.cpp LINK DNNL::dnnl OpenMP::OpenMP_CXX)
endif()

find_package(gemmlowp CONFIG QUIET)
if(gemmlowp_FOUND)
  set(gemmlowp_scalar -DGEMMLOWP_ALLOW_SLOW_SCALAR_FALLBACK)
  set(gemmlowp_sse41 -msse4.1)
  set(gemmlowp_avx2 -mavx2 -DGEMMLOWP_ENABLE_AVX2)
  foreach(isa scalar sse41 avx2)
    quantcheck_plugin(gemmlowp_${isa} SOURCES gemmlowp.cpp LINK gemmlowp::gemmlowp)
    target_compile_options(quantcheck_gemmlowp_${isa} PRIVATE ${gemmlowp_${isa}})
    target_compile_definitions(quantcheck_gemmlowp_${isa} PRIVATE QUANTCHECK_ISA="${isa}")
    use_debian_version(quantcheck_gemmlowp_${isa} libgemmlowp-dev)
  endforeach()
endif()

# A library in a conda prefix. The old kind of rpath also covers what that library loads, so the
# prefix's own libstdc++ and OpenMP come with it; the worker is C, and has loaded neither.
function(conda_library name prefix)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "INCLUDE;LINK")
  add_library(${name} INTERFACE)
  target_include_directories(${name} SYSTEM INTERFACE ${arg_INCLUDE})
  target_link_libraries(${name} INTERFACE ${arg_LINK})
  target_link_options(${name} INTERFACE "-L${prefix}/lib" "LINKER:--disable-new-dtags"
                      "LINKER:-rpath,${prefix}/lib")
endfunction()

# ./run frameworks writes each `installed` file last.
file(GLOB installed CONFIGURE_DEPENDS "${QUANTCHECK_FRAMEWORKS}/*/installed")

set(prefix "${QUANTCHECK_FRAMEWORKS}/torch")
if("${prefix}/installed" IN_LIST installed)
  file(GLOB python_includes "${prefix}/lib/python3.*/site-packages/torch/include")
  list(GET python_includes 0 python_include)
  file(STRINGS "${prefix}/include/torch/headeronly/version.h" torch_version REGEX "\"[0-9.]+\"")
  string(REGEX MATCH "[0-9.]+" torch_version "${torch_version}")
  conda_library(conda_torch "${prefix}" INCLUDE "${prefix}/include" "${python_include}"
                LINK torch_cpu c10)
  quantcheck_plugin(torch SOURCES torch.cpp torch_common.cpp torch_float.cpp fbgemm_dispatch.cpp
                    LINK conda_torch)
  quantcheck_plugin(fbgemm SOURCES fbgemm.cpp fbgemm_dispatch.cpp LINK conda_torch)
  target_compile_definitions(quantcheck_fbgemm PRIVATE
                             QUANTCHECK_LIBRARY_VERSION="${torch_version}")
endif()

include(ggml.cmake)

set(prefix "${QUANTCHECK_FRAMEWORKS}/onnxruntime")
if("${prefix}/installed" IN_LIST installed)
  conda_library(conda_onnxruntime "${prefix}"
                INCLUDE "${prefix}/include/onnxruntime/core/session" LINK onnxruntime)
  quantcheck_plugin(onnxruntime SOURCES onnxruntime.cpp onnxruntime_floats.cpp
                    LINK conda_onnxruntime)
  conda_library(conda_onednn "${prefix}" INCLUDE "${prefix}/include" LINK dnnl gomp)
  quantcheck_plugin(onednn3 SOURCES onednn.cpp onednn_compressed.cpp onednn_request.cpp
                    LINK conda_onednn)
endif()
