// Says which static 8-bit problems ONNX Runtime's CPU operators take. A path is an operator's name.
#include "kernels/layer.h"
#include "libraries/onnxruntime/session.h"
#include "libraries/problem_case.h"
#include "oracle/layout.h"

namespace quantcheck::kernels {
namespace {

using OnnxOperator = Form::Operator;

// Returns the integer operator that runs the case, or `none`.
OnnxOperator integer_operator_for(const Case& test) {
  using enum Form::Operator;
  // ONNX has no fused activation, so only a case that names its operator may have a Clip.
  if (test.output.is_clamped() && format_of(test.form.op) != Format::onnx) return none;
  if (test.op == Op::conv_transpose || test.form.is_qdq() ||
      !std::ranges::all_of(test.inputs, is_contiguous))
    return none;
  const OnnxOperator op = onnx_operator_for(test);
  if (test.output.dtype == DType::s32) {
    if (is_concat(test) || test.bias || test.output.scale) return none;
    const bool suits_conv = test.layout == Layout::nchw && are_all_equal(test.weights.zero_point);
    return op == matmul_integer || suits_conv ? op : none;
  }
  // The harness also runs each QGemm that it can as a QLinearMatMul, by naming that operator.
  if (op == qlinear_matmul && test.form.op != op) return qgemm;
  return Form{op}.is_qdq() ? none : op;
}

// Returns the float operator of the QDQ form that runs the case, or `none`. Where the optimizer
// does not fuse the form, the library sums in float32, and only a real layer's tolerance has room
// for that. So a case that names no operator is taken only if an integer operator exists to fuse it
// to.
OnnxOperator qdq_operator_for(const Case& test) {
  using enum Form::Operator;
  if (!is_8_bit(test.output.dtype) || (is_conv(test) && test.layout != Layout::nchw)) return none;
  if (test.form.is_qdq()) {
    const auto fits = [](const Tensor& x) { return is_contiguous(x) && is_8_bit(x.dtype); };
    // The weights of a transposed conv with groups have no axis of all output channels.
    const bool has_axis =
        test.op != Op::conv_transpose || test.groups == 1 || test.weights.scale.size() == 1;
    return has_axis && std::ranges::all_of(test.inputs, fits) ? test.form.op : none;
  }
  if (format_of(test.form.op) == Format::onnx || integer_operator_for(test) == none) return none;
  if (is_concat(test)) return concat;
  return test.op == Op::conv ? conv : gemm;
}

// The library has other code for each of these variants, and only one of them saturates.
std::string variant_for(const Case& test, OnnxOperator op) {
  if (is_concat(test)) return "concat";
  std::string types = fmt::format("{}{}", name_of(test.input().dtype), name_of(test.weights.dtype));
  const bool is_depthwise = op == OnnxOperator::qlinear_conv && test.groups > 1 &&
                            test.groups == test.output_channels() && test.weights.shape.back() == 1;
  return types == "u8s8" && is_depthwise ? types + "-depthwise" : types;
}

Kernel static_kernel(const std::string& variant) {
  const bool is_qdq = variant == "qdq";
  const auto operator_for = is_qdq ? qdq_operator_for : integer_operator_for;
  Kernel kernel = onnxruntime_kernel(variant);
  if (!is_qdq) kernel.rounding = QC_ROUND_F32_HALF_EVEN;
  // On x86 the optimizer turns s8 activations into u8, so the QDQ form saturates with those too.
  if (is_qdq || variant == "u8s8") kernel.saturation = QC_SATURATES_ADJACENT_PAIRS;
  kernel.select = [=](const qc_problem& p) {
    const Case test = unfilled_case_of(p);
    const OnnxOperator op = operator_for(test);
    const bool takes = op != OnnxOperator::none && (is_qdq || variant_for(test, op) == variant);
    return std::string(takes ? name_of(op) : "");
  };
  kernel.prepare = [=](const qc_problem& p) {
    return start_session(p, {operator_for(unfilled_case_of(p))});
  };
  return kernel;
}

}  // namespace

std::vector<Kernel> list_kernels() {
  std::vector<Kernel> all;
  for (const char* variant : {"u8u8", "u8s8", "u8s8-depthwise", "s8s8", "s8u8", "concat", "qdq"})
    all.push_back(static_kernel(variant));
  std::ranges::move(float_input_kernels(), std::back_inserter(all));
  std::ranges::move(operator_kernels(), std::back_inserter(all));
  return all;
}

}  // namespace quantcheck::kernels
