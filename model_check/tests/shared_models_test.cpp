// Runs the real models in the folder that QUANTCHECK_SHARED names on their own runtimes.
#include "model_check/tests/test_models.h"

namespace quantcheck {
namespace {

using namespace testing;

// These are the real bugs that the models meet. ONNX Runtime's softmax floors its scale, and its
// kernels for s8 weights saturate on a CPU without VNNI.
bool may_be_wrong(const std::string& model, const KernelReport& kernel, const NodeResult& node) {
  const bool saturates = kernel.isa == "avx2" || kernel.isa == "avx512";
  if (model == "ultraface_qdq_s8") return node.op == "Softmax" || (saturates && node.op == "Conv");
  return model == "nbits_block_512" || model == "qwen_fc_blockwise_quantized" ||
         (saturates && (model == "dynamic_saturation" || model == "tract_qtdnn"));
}

TEST_CASE_FIXTURE(WholeModels,
                  "every quantized node of a real model is checked, and no right one fails") {
  size_t checked = 0;
  for (const char* name : {"models", "newer-models"}) {
    for (const std::filesystem::path& path : std::vector<std::filesystem::path>(
             std::filesystem::directory_iterator(shared_path(name)), {})) {
      if (path.extension() == ".md") continue;
      const std::string model = path.stem().string();
      run(fmt::format("check --json report.json --model {}{}", shell_quote(path.string()),
                      path.extension() == ".onnx" ? whole_onnx : " --kernel 'tflite/*' --cases 1"));
      REQUIRE_MESSAGE(report().errors.empty(), out, err);
      for (const KernelReport& kernel : report().kernels) {
        CHECK(kernel.ran_whole_model);
        for (const NodeResult& node : kernel.nodes) {
          const bool is_right = node.status == NodeStatus::passed || !node.is_quantized;
          CHECK_MESSAGE((is_right || may_be_wrong(model, kernel, node)), model, " on ", kernel.name,
                        ": ", node.name, ": ", node.detail);
          checked += node.status == NodeStatus::passed ? 1 : 0;
        }
      }
    }
  }
  CHECK(checked > 500);
}

}  // namespace
}  // namespace quantcheck
