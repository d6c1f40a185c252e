find_package(Protobuf REQUIRED)
find_library(ONNX_PROTO_LIBRARY onnx_proto REQUIRED)
find_library(ONNX_LIBRARY onnx REQUIRED)
find_library(ZIP_LIBRARY zip REQUIRED)
find_program(FLATC flatc REQUIRED)

# Made while configuring, so that the linters find it without a build.
set(generated "${CMAKE_CURRENT_BINARY_DIR}/generated")
execute_process(COMMAND "${FLATC}" --cpp --scoped-enums -o "${generated}/new"
                        "${CMAKE_CURRENT_SOURCE_DIR}/tflite/schema.fbs" COMMAND_ERROR_IS_FATAL ANY)
file(COPY_FILE "${generated}/new/schema_generated.h" "${generated}/tflite_schema.h" ONLY_IF_DIFFERENT)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS tflite/schema.fbs)

add_library(quantcheck_model_formats INTERFACE)
target_include_directories(quantcheck_model_formats SYSTEM INTERFACE "${generated}")
target_compile_definitions(quantcheck_model_formats INTERFACE ONNX_NAMESPACE=onnx ONNX_ML=1)
target_link_libraries(quantcheck_model_formats INTERFACE ${ONNX_LIBRARY} ${ONNX_PROTO_LIBRARY}
                      protobuf::libprotobuf quantcheck_kernel)

# What fuzz_entry.h runs. These need quantcheck_corpus and quantcheck_model_formats.
set(readers onnx/codec.cpp onnx/folding.cpp onnx/functions.cpp onnx/graph.cpp onnx/layers.cpp
            onnx/nbits.cpp onnx/operands.cpp onnx/reader.cpp onnx/shapes.cpp onnx/standard.cpp audit.cpp
            model.cpp reading.cpp sizes.cpp worst_case.cpp tflite/file.cpp tflite/operators.cpp
            tflite/reader.cpp tflite/rules.cpp tflite/shapes.cpp)
list(TRANSFORM readers PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/")
set(QUANTCHECK_MODEL_READERS ${readers} PARENT_SCOPE)

quantcheck_library(quantcheck_models
  SOURCES ${readers} float_inputs.cpp inputs.cpp model_suite.cpp export/c_arrays.cpp export/common.cpp
          export/bug_report.cpp export/npz.cpp export/onnx.cpp export/onnxruntime.cpp
          export/scripts.cpp export/tflite.cpp export/programs/fbgemm.cpp
          export/programs/gemmlowp.cpp export/programs/onednn.cpp export/programs/onnxruntime.cpp
          export/programs/program.cpp export/programs/xnnpack.cpp
  PUBLIC quantcheck_corpus quantcheck_generators
  PRIVATE quantcheck_model_formats ${ZIP_LIBRARY})

set_target_properties(quantcheck_models PROPERTIES UNITY_BUILD_BATCH_SIZE 19)

if(NOT QUANTCHECK_TESTS)
  return()
endif()

set(QUANTCHECK_ONNX_VECTORS /usr/share/libonnx-testdata/data/node CACHE PATH
    "ONNX's own test vectors; the test that needs them skips without")

# A skip ends a whole program, so tests that need different things are different programs.
function(models_test name)
  quantcheck_test(${name} SOURCES ${ARGN} LINK quantcheck_models quantcheck_test_shell LABEL models)
  target_compile_definitions(${name} PRIVATE
    QUANTCHECK_C_COMPILER="${CMAKE_C_COMPILER}"
    QUANTCHECK_FRAMEWORKS="${QUANTCHECK_FRAMEWORKS}"
    QUANTCHECK_ONNX_VECTORS="${QUANTCHECK_ONNX_VECTORS}"
    QUANTCHECK_TEST_DELEGATE="$<TARGET_FILE:test_delegate>")
  # The work is in the libraries, and this halves the time to compile.
  target_compile_options(${name} PRIVATE -O0)
  add_dependencies(${name} quantcheck test_delegate)
endfunction()

models_test(models_test commands_test.cpp export_test.cpp form_test.cpp formats_test.cpp
            import_test.cpp onnx_test.cpp parameters_test.cpp)
foreach(name model_runtimes networks onnx_vectors python_kernels real_kernels real_models
             real_networks runtimes)
  models_test(${name}_test ${name}_test.cpp)
endforeach()
quantcheck_test(programs_test SOURCES programs_test.cpp LINK quantcheck_models quantcheck_test_shell
                FOUND_LATER)
target_compile_definitions(programs_test PRIVATE QUANTCHECK_FRAMEWORKS="${QUANTCHECK_FRAMEWORKS}")
target_compile_options(programs_test PRIVATE -O0)
foreach(kernel onednn/v2-avx2-u8 onednn/v3-avx2-s8 onednn/v3-avx2-matmul xnnpack/avx2 gemmlowp/scalar
               fbgemm/packed-avx2 fbgemm/conv-avx2 onnxruntime/u8u8)
  add_test(NAME programs/${kernel} COMMAND programs_test)
  set_tests_properties(programs/${kernel} PROPERTIES LABELS confirm SKIP_RETURN_CODE 77
                       ENVIRONMENT QUANTCHECK_KERNEL=${kernel})
endforeach()
foreach(name models_test real_models_test)
  target_link_libraries(${name} PRIVATE quantcheck_model_formats)
endforeach()
