// A fixture that checks whole models as users do.
//
// The models in data/ have random weights. Those whose names start with "branches" or "encoder"
// were exported from PyTorch and quantized with ONNX Runtime's own tools.
#pragma once

#include "models/tests/test_support.h"

namespace quantcheck::testing {

struct WholeModels : Shell {
  static std::string data(const std::string& name) {
    return shell_quote(QUANTCHECK_SOURCE_DIR "/model_check/tests/data/" + name);
  }
  static std::string with_input(const std::string& name) {
    return data(name + ".onnx") + " --input " + data(name + ".npy");
  }

  // Returns the report of the first kernel. `variables` go before the command.
  KernelReport check(int status, const std::string& arguments, const std::string& variables = "") {
    expect(status, fmt::format("{} {} check --json report.json --model {}", variables, kProgram,
                               arguments));
    return report().kernels.at(0);
  }

  static Lines wrong_nodes(const KernelReport& kernel) {
    Lines names;
    for (const NodeResult& node : kernel.nodes) {
      if (node.status == NodeStatus::failed) names.push_back(node.name);
    }
    return names;
  }

  WholeModels() {
    if (!std::filesystem::exists(QUANTCHECK_FRAMEWORKS "/onnxruntime/installed"))
      skip("no onnxruntime; run ./run frameworks");
  }

  // This interpreter has TFLite 2.19 and ONNX Runtime 1.26.
  const std::string python = framework_python("tflite");
  const std::string own_python = "QUANTCHECK_PYTHON=" + python;
  const std::string whole_onnx = " --kernel onnxruntime/model";
};

}  // namespace quantcheck::testing
