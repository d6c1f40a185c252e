// Runs the real models that have other number formats on their own runtimes.
#include "models/tests/test_networks.h"

namespace quantcheck {
namespace {

using namespace testing;

// The model with blocks is left out, because TensorFlow 2.19 has no code for them.
TEST_CASE_FIXTURE(Networks, "each layer of a real TFLite model is as it runs") {
  std::string files;
  for (const char* name :
       {"models/kws_ref_model_float32.tflite", "newer-models/model_ToyCar_quant.tflite",
        "newer-models/seanet_conv5.tflite", "newer-models/str_ww_ref_model.tflite"})
    files += " " + shell_quote(shared_path(name).string());
  compare(framework_python("tflite"), "files", accuracy_of_tflite(), files);
  // Every model but the 16x8 one has an open batch, and is imported twice.
  CHECK(layers == 2 * (5 + 10 + 9) + 1);
}

TEST_CASE_FIXTURE(Shell, "ONNX Runtime fails a model with blocks of 512") {
  const std::string model = shell_quote(shared_path("newer-models/nbits_block_512.onnx").string());
  if (!std::filesystem::exists(QUANTCHECK_FRAMEWORKS "/onnxruntime/installed"))
    skip("no onnxruntime; run ./run frameworks");
  CHECK(run("check --kernel onnxruntime/nbits --no-known --jobs 1 --cases 1 --model " + model) ==
        1);
  CHECK_MESSAGE(contains(out, "layer MatMulNBits_y of nbits_block_512.onnx"), out);
  // The library loses every block, and this layer has only one, so no tail is to blame.
  CHECK_FALSE_MESSAGE(contains(out, "dropped-tail"), out);
  CHECK(run("check --kernel builtin/formats --jobs 1 --model " + model) == 0);
}

}  // namespace
}  // namespace quantcheck
