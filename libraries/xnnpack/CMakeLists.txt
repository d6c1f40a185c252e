quantcheck_find_library(APT libxnnpack-dev
  HEADERS xnnpack.h pthreadpool.h cpuinfo.h
  HEADER_FOLDERS pthreadpool-source/include cpuinfo-source/include
  LIBRARIES XNNPACK pthreadpool cpuinfo LIBRARY_FOLDERS pthreadpool cpuinfo)
quantcheck_date_library()
quantcheck_adapter(xnnpack PREFIX xnnpack/ SOURCES adapter.cpp floats.cpp levels.cpp threads.cpp
                   LINK ${CMAKE_DL_LIBS})

quantcheck_program()
if(QUANTCHECK_X86_64)
  quantcheck_program_tests(xnnpack/avx2 xnnpack/float-avx2)
elseif(QUANTCHECK_AARCH64)
  quantcheck_program_tests(xnnpack/neon xnnpack/float-neon)
endif()
