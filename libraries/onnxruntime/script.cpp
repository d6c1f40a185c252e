// Writes a Python script that runs a case on ONNX Runtime.
#include "models/export/script.h"

#include "libraries/onnxruntime/run_plan.h"
#include "libraries/reproducers.h"

namespace quantcheck {

Export export_onnxruntime_script(const CaseFile& file) {
  const auto [test, model, optimizes, answer] =
      plan_onnxruntime_run(file.test, file.finding ? file.finding->kernel : "");
  std::string body =
      fmt::format(R"(# This is the model that `quantcheck export` writes as .onnx.
model = bytes.fromhex(
{})
options = ort.SessionOptions()
options.log_severity_level = 3
options.intra_op_num_threads = {}
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_{}_ALL
session = ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])
xs = []
)",
                  hex_literal(model.bytes), file.test.threads, optimizes ? "ENABLE" : "DISABLE");
  body += numpy_inputs(test) +
          "feed = {i.name: x.reshape(i.shape) for i, x in zip(session.get_inputs(), xs)}\n"
          "y = session.run(None, feed)[0]\n";
  if (!is_conv(test) && !is_concat(test))
    body += fmt::format("y = y.reshape({})\n", to_string(answer.shape));
  return finish_script(file, "import numpy as np\nimport onnxruntime as ort\n",
                       body + python_comparison(answer), {{}, model.notes});
}

}  // namespace quantcheck
