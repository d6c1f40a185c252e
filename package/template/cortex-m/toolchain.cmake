set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_SYSTEM_PROCESSOR arm)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
set(CMAKE_C_FLAGS_INIT "-mcpu=@CPU@ -mfloat-abi=hard --specs=nano.specs")

find_program(CMAKE_C_COMPILER arm-none-eabi-gcc)
if(NOT CMAKE_C_COMPILER)
  message(FATAL_ERROR "There is no arm-none-eabi-gcc. Install the package gcc-arm-none-eabi.")
endif()
execute_process(COMMAND "${CMAKE_C_COMPILER}" -print-file-name=nano.specs
                OUTPUT_VARIABLE specs OUTPUT_STRIP_TRAILING_WHITESPACE)
if(NOT IS_ABSOLUTE "${specs}")
  message(FATAL_ERROR "The compiler has no C library. Install the package libnewlib-arm-none-eabi.")
endif()
