# confirm_FOLDER NAME shows the fault in corpus/cases/FOLDER/NAME.json.
function(confirmation folder source plugin)
  if(TARGET quantcheck_${plugin})
    add_executable(confirm_${folder} ${source})
    target_link_libraries(confirm_${folder} PRIVATE ${ARGN})
  endif()
endfunction()

confirmation(xnnpack xnnpack.cpp xnnpack ${XNNPACK_LIBRARY} ${CPUINFO_LIBRARY})
confirmation(onednn onednn.cpp onednn2 DNNL::dnnl)
confirmation(onednn3 onednn.cpp onednn3 conda_onednn)
confirmation(fbgemm fbgemm.cpp fbgemm conda_torch)
confirmation(gemmlowp gemmlowp.cpp gemmlowp_sse41 gemmlowp::gemmlowp)
if(TARGET confirm_gemmlowp)
  target_compile_options(confirm_gemmlowp PRIVATE -msse4.1)
endif()

if(TARGET quantcheck_torch)
  file(GENERATE OUTPUT confirm_torch CONTENT
"#!/bin/sh
exec '${QUANTCHECK_FRAMEWORKS}/torch/bin/python' '${CMAKE_CURRENT_SOURCE_DIR}/torch_faults.py' \"$@\"
" FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
endif()
