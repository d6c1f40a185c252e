quantcheck_find_library(APT libxnnpack-dev
  HEADERS xnnpack.h pthreadpool.h cpuinfo.h
  HEADER_FOLDERS pthreadpool-source/include cpuinfo-source/include
  LIBRARIES XNNPACK pthreadpool cpuinfo LIBRARY_FOLDERS pthreadpool cpuinfo)
quantcheck_date_library()
quantcheck_adapter(xnnpack PREFIX xnnpack/
                   SOURCES adapter.cpp floats.cpp levels.cpp operators.cpp threads.cpp
                   LINK ${CMAKE_DL_LIBS})

quantcheck_program()
target_sources(quantcheck_reproducers PRIVATE operator_program.cpp)
if(QUANTCHECK_X86_64)
  quantcheck_program_tests(xnnpack/avx2 xnnpack/float-avx2 xnnpack/operators-avx2)
elseif(QUANTCHECK_AARCH64)
  quantcheck_program_tests(xnnpack/neon xnnpack/float-neon xnnpack/operators-neon)
endif()
