// Says which operators beyond qc_op ONNX Runtime takes. A path is the name of the model's node.
#include "libraries/onnxruntime/session.h"
#include "libraries/problem_case.h"
#include "oracle/operators/attributes.h"

namespace quantcheck::kernels {
namespace {

// These are the checks that the library makes as it loads a model or runs it.
bool library_takes(const Case& test) {
  const Geometry geometry = geometry_of(test);
  for (const Axis& axis : geometry.used_axes()) {
    if (std::max(axis.pad_begin, axis.pad_end) >= axis.kernel) return false;
  }
  // A linear resize has code for one or two axes in either layout, and for three in NCDHW.
  return interpolation_of(test) == Interpolation::nearest || test.windows.size() < 3 ||
         test.layout == Layout::nchw;
}

std::string path_for(const Case& test, OnnxStyle style) try {
  if (!library_takes(test) || onnx_layout_for(test, style) != test.layout) return "";
  return onnx_node_for(test, style);
} catch (const Error&) {
  return "";
}

}  // namespace

std::vector<Kernel> operator_kernels() {
  std::vector<Kernel> all;
  for (const OnnxStyle style : {OnnxStyle::on_codes, OnnxStyle::qdq}) {
    Kernel& kernel = all.emplace_back(
        onnxruntime_kernel(style == OnnxStyle::qdq ? "qdq-operators" : "operators"));
    kernel.flags = QC_RUNS_ONNX_MODELS | QC_SLOW_CALLS;
    kernel.saturation = QC_SATURATES_ADJACENT_PAIRS;
    kernel.select = [=](const qc_problem& p) { return path_for(unfilled_case_of(p), style); };
    kernel.prepare = [=](const qc_problem& p) { return start_session(p, style); };
  }
  const std::string both =
      "add mul average_pool max_pool softmax sigmoid leaky_relu batch_matmul resize pad rearrange";
  all[0].domain = any_operator_of(both);
  all[1].domain = any_operator_of(
      both + " sub mean sum tanh hard_swish gelu relu quantize dequantize requantize");
  all[1].formats = {.inputs = bits(QC_U8, QC_S8, QC_S16), .outputs = bits(QC_U8, QC_S8, QC_S16)};
  return all;
}

}  // namespace quantcheck::kernels
