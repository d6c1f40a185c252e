cmake_minimum_required(VERSION 3.19)
set(CMAKE_TOOLCHAIN_FILE "${CMAKE_CURRENT_SOURCE_DIR}/toolchain.cmake")
project(my_kernels C)

find_package(quantcheck REQUIRED PATHS @PREFIX@)

# One program holds the kernels and quantcheck's worker, and runs under qemu.
add_executable(my_firmware plugin.c my_fc.c)
target_compile_options(my_firmware PRIVATE -O2 -g)
target_link_libraries(my_firmware PRIVATE quantcheck::cortex_m_qemu m)

# Each finding is saved in corpus/cases, and is a test of its own from then on.
enable_testing()
quantcheck_add_properties(my_firmware)
