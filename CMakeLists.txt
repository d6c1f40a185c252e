cmake_minimum_required(VERSION 3.25)
project(quantcheck VERSION 0.1.0 LANGUAGES C CXX)

option(QUANTCHECK_TESTS "Build quantcheck's own tests" ${PROJECT_IS_TOP_LEVEL})
option(QUANTCHECK_LIBRARIES "Build the planted faults and an adapter for each library that is found"
       ${PROJECT_IS_TOP_LEVEL})
option(QUANTCHECK_MODEL_FORMATS "Read and write ONNX, TFLite and .npz files, if their packages are found" ON)
option(QUANTCHECK_FUZZER "Build the fuzzer, if clang and its runtime are found" ON)
option(QUANTCHECK_STRICT "Stop at a warning, or at an optional part that does not compile" OFF)
set(QUANTCHECK_FRAMEWORKS "${PROJECT_SOURCE_DIR}/.frameworks" CACHE PATH
    "Where ./run frameworks installs the conda-forge libraries")

set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# A conda environment's compiler has a libc of its own, which the system's packages may not suit.
string(FIND "${CMAKE_CXX_COMPILER}" "$ENV{CONDA_PREFIX}/" position)
if(PROJECT_IS_TOP_LEVEL AND NOT "$ENV{CONDA_PREFIX}" STREQUAL "" AND position EQUAL 0)
  set(QUANTCHECK_CONDA "$ENV{CONDA_PREFIX}" CACHE INTERNAL "")
endif()
if(QUANTCHECK_CONDA)
  list(APPEND CMAKE_PREFIX_PATH "${QUANTCHECK_CONDA}")
  set(CMAKE_IGNORE_PREFIX_PATH / /usr /usr/local)
endif()

find_package(CLI11 REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(pugixml REQUIRED)
find_package(Threads REQUIRED)

include(cmake/targets.cmake)
include(cmake/optional.cmake)
include(cmake/clang.cmake)
if(QUANTCHECK_TESTS)
  enable_testing()
  find_package(rapidcheck REQUIRED)
  include(cmake/testing.cmake)
endif()

# What every form of the worker has. allocator.c suits only a program with no allocator of its own.
file(GLOB QUANTCHECK_WORKER_SOURCES CONFIGURE_DEPENDS worker/c/*.c worker/c/linux/*.c)
list(FILTER QUANTCHECK_WORKER_SOURCES EXCLUDE REGEX "/allocator.c$")
# The files of worker/c/linux are installed beside the shared ones, so that one command with one
# wildcard builds a worker. They therefore include the shared headers by their bare names.
set(QUANTCHECK_WORKER_INCLUDES "${PROJECT_SOURCE_DIR}/worker/c")

# Each folder uses only those above it.
add_subdirectory(oracle)
add_subdirectory(generators)

add_subdirectory(kernels)
add_subdirectory(corpus)
add_subdirectory(models)
add_subdirectory(worker)
add_subdirectory(properties)
add_subdirectory(libraries)
add_subdirectory(model_check)
add_subdirectory(reports)
add_subdirectory(fuzz)
add_subdirectory(api)
add_subdirectory(cli)
add_subdirectory(python)
add_subdirectory(package)
if(QUANTCHECK_TESTS)
  add_subdirectory(benchmarks)
endif()

quantcheck_write_plugin_list()
quantcheck_print_summary()
