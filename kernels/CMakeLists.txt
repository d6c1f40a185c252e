add_library(quantcheck_kernel INTERFACE)
add_library(quantcheck::kernel ALIAS quantcheck_kernel)
set_target_properties(quantcheck_kernel PROPERTIES EXPORT_NAME kernel)
target_include_directories(quantcheck_kernel INTERFACE
  "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>" $<INSTALL_INTERFACE:include>)

add_library(quantcheck_adapter OBJECT adapter.cpp layer.cpp)
target_include_directories(quantcheck_adapter PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(quantcheck_adapter PUBLIC quantcheck_kernel)

add_library(quantcheck_scalar STATIC builtin/formats.cpp builtin/movement.cpp builtin/operators.cpp
            builtin/pooling.cpp builtin/scalar.cpp)
target_include_directories(quantcheck_scalar PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(quantcheck_scalar PUBLIC quantcheck_kernel)

set(builtin builtin.cpp)
if(QUANTCHECK_X86_64)
  list(APPEND builtin simd.cpp simd_operators.cpp avx2.cpp avx2_blocks.cpp avx2_q4_k.cpp)
elseif(QUANTCHECK_AARCH64)
  list(APPEND builtin simd.cpp simd_operators.cpp neon.cpp)
endif()
list(TRANSFORM builtin PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/builtin/")
set(QUANTCHECK_BUILTIN_SOURCES ${builtin} PARENT_SCOPE)
quantcheck_plugin(builtin SOURCES ${builtin} LINK quantcheck_scalar)
quantcheck_list_plugin(builtin builtin/ "run ./run")

add_subdirectory(python)

quantcheck_list_plugin(planted planted/ "configure with -DQUANTCHECK_LIBRARIES=ON")
if(QUANTCHECK_LIBRARIES OR QUANTCHECK_TESTS)
  quantcheck_plugin(planted
    SOURCES planted/arithmetic.cpp planted/concat.cpp planted/formats.cpp planted/geometry.cpp
            planted/guards.cpp planted/language_models.cpp planted/libraries.cpp planted/memory.cpp
            planted/modes.cpp planted/operators.cpp planted/parameters.cpp planted/planted.cpp planted/threads.cpp
    LINK quantcheck_scalar)
endif()
