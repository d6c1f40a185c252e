include(formats.cmake)

# The ONNX and TFLite writers are a library of their own, because the adapters of those two runtimes
# link them. It needs the oracle and FlatBuffers' headers, and no protobuf.
set(common arrays/array.cpp arrays/npy.cpp elements.cpp mapped_file.cpp reading.cpp
           onnx/encoder.cpp onnx/graph.cpp tflite/operators.cpp)
quantcheck_library(quantcheck_model_writers SOURCES ${common} writing.cpp onnx/builder.cpp
                   onnx/operator_writer.cpp onnx/writer.cpp
                   PUBLIC quantcheck_oracle PRIVATE quantcheck_kernel)
if(NOT missing_formats MATCHES tflite)
  target_sources(quantcheck_model_writers PRIVATE tflite/builder.cpp tflite/operator_writer.cpp
                 tflite/writer.cpp)
  target_link_libraries(quantcheck_model_writers PRIVATE quantcheck_package_flatbuffers)
endif()

set(readers audit.cpp formula.cpp further_layers.cpp gguf/reader.cpp model.cpp sizes.cpp worst_case.cpp ${format_readers})
quantcheck_library(quantcheck_models
  SOURCES ${readers} ${format_exports} arrays/array_files.cpp float_inputs.cpp inputs.cpp model_suite.cpp
          export/answer.cpp export/bug_report.cpp export/c_arrays.cpp export/named_arrays.cpp
          export/npz.cpp export/program.cpp export/script.cpp export/source_text.cpp
  PUBLIC quantcheck_corpus quantcheck_generators quantcheck_model_writers
  PRIVATE quantcheck_kernel quantcheck_model_formats Eigen3::Eigen)

# The parser's fuzzer builds these sources again with coverage. They are all that fuzz_entry.h runs.
list(APPEND readers ${common})
list(TRANSFORM readers PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/")
set(QUANTCHECK_MODEL_READERS ${readers} PARENT_SCOPE)

set_target_properties(quantcheck_models PROPERTIES UNITY_BUILD_BATCH_SIZE 16)

if(NOT QUANTCHECK_TESTS)
  return()
elseif(missing_formats)
  add_test(NAME models_test COMMAND sh -c "echo 'SKIPPED: built without ${missing_formats}'; exit 77")
  set_tests_properties(models_test PROPERTIES LABELS models SKIP_RETURN_CODE 77)
  return()
endif()

set(QUANTCHECK_ONNX_VECTORS /usr/share/libonnx-testdata/data/node CACHE PATH
    "ONNX's own test vectors; the test that needs them skips without")

# A skip ends a whole program, so tests that need different things are different programs.
function(models_test name)
  quantcheck_test(${name} SOURCES ${ARGN} LINK quantcheck_reproducers quantcheck_test_shell LABEL models)
  target_compile_definitions(${name} PRIVATE
    QUANTCHECK_C_COMPILER="${CMAKE_C_COMPILER}"
    QUANTCHECK_FRAMEWORKS="${QUANTCHECK_FRAMEWORKS}"
    QUANTCHECK_ONNX_VECTORS="${QUANTCHECK_ONNX_VECTORS}"
    QUANTCHECK_TEST_DELEGATE="$<TARGET_FILE:test_delegate>")
  # The tests spend their time in the libraries, and -O0 halves the time to compile them.
  target_compile_options(${name} PRIVATE -O0)
  add_dependencies(${name} quantcheck test_delegate)
endfunction()

models_test(models_test tests/commands_test.cpp tests/export_test.cpp tests/form_test.cpp tests/formats_test.cpp
            tests/gguf_test.cpp tests/import_test.cpp tests/onnx_test.cpp tests/operators_test.cpp
            tests/parameters_test.cpp)
foreach(name model_runtimes networks onnx_vectors operator_models python_kernels real_kernels real_models
             real_networks runtimes)
  models_test(${name}_test tests/${name}_test.cpp)
endforeach()
foreach(name models_test operator_models_test real_models_test)
  target_link_libraries(${name} PRIVATE quantcheck_kernel quantcheck_model_formats nlohmann_json::nlohmann_json)
endforeach()
