cmake_minimum_required(VERSION 3.19)
project(my_kernels C)

find_package(quantcheck REQUIRED)

add_library(my_plugin MODULE plugin.c my_fc.c)
target_compile_options(my_plugin PRIVATE -g) # So that a finding names the line.
target_link_libraries(my_plugin PRIVATE quantcheck::kernel m)

# Each finding is saved in corpus/cases, and is a test of its own from then on.
enable_testing()
quantcheck_add_properties(my_plugin)
