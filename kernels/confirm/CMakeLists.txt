# confirm_FOLDER NAME shows the fault in corpus/cases/FOLDER/NAME.json.
function(confirmation folder source plugin)
  if(TARGET quantcheck_${plugin})
    add_executable(confirm_${folder} ${source})
    target_link_libraries(confirm_${folder} PRIVATE ${ARGN})
  endif()
endfunction()

confirmation(xnnpack xnnpack.cpp xnnpack ${XNNPACK_LIBRARY} ${CPUINFO_LIBRARY})
confirmation(onednn onednn.cpp onednn2 DNNL::dnnl OpenMP::OpenMP_CXX)
confirmation(onednn3 onednn.cpp onednn3 conda_onednn)
confirmation(fbgemm fbgemm.cpp fbgemm conda_torch)
confirmation(onnxruntime onnxruntime.cpp onnxruntime conda_onnxruntime)
confirmation(gemmlowp gemmlowp.cpp gemmlowp_sse41 gemmlowp::gemmlowp)
if(TARGET confirm_gemmlowp)
  target_compile_options(confirm_gemmlowp PRIVATE -msse4.1)
endif()

foreach(framework torch tflite)
  set(prefix "${QUANTCHECK_FRAMEWORKS}/${framework}")
  if(EXISTS "${prefix}/installed")
    file(GENERATE OUTPUT confirm_${framework} CONTENT
"#!/bin/sh
exec '${prefix}/bin/python' '${CMAKE_CURRENT_SOURCE_DIR}/${framework}_faults.py' \"$@\"
" FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
  endif()
endforeach()
