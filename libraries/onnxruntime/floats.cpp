// Says which problems ONNX Runtime's operators for a float input take. They are MatMulNBits and
// DynamicQuantizeMatMul.
#include <bit>

#include "kernels/layer.h"
#include "libraries/onnxruntime/session.h"

namespace quantcheck::kernels {
namespace {

// ONNX has no fused activation, so only a case that names the operator may have a Clip.
bool fits_operator(const qc_problem& p, Form::Operator op) {
  const int32_t type = p.output->dtype;
  const Form::Operator named = named_operator(p);
  const bool is_plain = named == Form::Operator::none && !has_lower_clamp(p) && !has_upper_clamp(p);
  return p.op == QC_FULLY_CONNECTED && (is_plain || named == op) && p.inputs[0]->dtype == type &&
         (p.bias == nullptr || p.bias->dtype == type);
}

// MatMulNBits keeps its scales and float zero points in the input's type. The oracle's bound allows
// for rounding them to float32, but not to f16.
bool f16_holds_parameters(const qc_tensor& w) {
  const auto is_held = [](double value) {
    return is_value_of(DType::f16, static_cast<float>(value));
  };
  for (int64_t i = 0; i < w.qparam_count; ++i) {
    if (!is_held(w.scale[i])) return false;
    if (w.offset != nullptr && !is_held(w.zero_point[i] - double{w.offset[i]} / w.scale[i]))
      return false;
  }
  return true;
}

// On x86, levels 0 to 3 all compute in float32. So they take turns, by the number of channels.
int64_t accuracy_level(const qc_problem& p) {
  if (p.quantizer == QC_BLOCK_SYMMETRIC) return 4;
  return p.model_version > 0 && named_operator(p) != Form::Operator::none ? 0
                                                                          : p.weights->shape[0] % 4;
}

std::string nbits_path(const qc_problem& p) {
  if (!fits_operator(p, Form::Operator::matmul_nbits)) return "";
  const qc_tensor& weights = *p.weights;
  // An offset becomes a float zero point, which a scale of 0 would cancel.
  if (weights.offset != nullptr &&
      std::count(weights.scale, weights.scale + weights.qparam_count, 0) > 0)
    return "";
  // The library answers each of these cases with an error.
  if (weights.block < 16 || !std::has_single_bit(static_cast<uint32_t>(weights.block)) ||
      (weights.offset != nullptr && weights.dtype != QC_U4) ||
      (p.output->dtype == QC_F16 && weights.dtype == QC_U2))
    return "";
  if (p.output->dtype == QC_F16 && !f16_holds_parameters(weights)) return "";
  const std::string path = "MatMulNBits-" + std::to_string(qc_dtype_bits(weights.dtype));
  if (weights.offset != nullptr) return path + "-float-zero";
  return path + (p.quantizer == QC_BLOCK_SYMMETRIC ? "-int8" : "-float");
}

Kernel nbits_kernel() {
  constexpr uint32_t kFloats = bits(QC_F32, QC_F16);
  Kernel kernel = onnxruntime_kernel("nbits");
  kernel.formats = {.inputs = kFloats,
                    .weights = bits(QC_U2, QC_U4, QC_U8),
                    .biases = kFloats,
                    .outputs = kFloats,
                    .scales = kFloats,
                    .quantizers = bits(QC_NO_QUANTIZER, QC_BLOCK_SYMMETRIC),
                    .blocks = 1,
                    .offsets = 1};
  kernel.select = nbits_path;
  kernel.prepare = [](const qc_problem& p) {
    return start_session(p,
                         {.op = Form::Operator::matmul_nbits, .accuracy_level = accuracy_level(p)});
  };
  return kernel;
}

Kernel dynamic_kernel(qc_dtype weights) {
  constexpr Form::Operator kOperator = Form::Operator::dynamic_quantize_matmul;
  Kernel kernel = onnxruntime_kernel(weights == QC_U8 ? "dynamic-u8" : "dynamic-s8");
  kernel.formats = {.inputs = bits(QC_F32),
                    .weights = bits(weights),
                    .biases = bits(QC_F32),
                    .outputs = bits(QC_F32),
                    .quantizers = bits(QC_TENSOR_ASYMMETRIC)};
  if (weights == QC_S8) kernel.saturation = QC_SATURATES_ADJACENT_PAIRS;
  kernel.select = [](const qc_problem& p) {
    return std::string(fits_operator(p, kOperator) ? name_of(kOperator) : "");
  };
  kernel.prepare = [](const qc_problem& p) { return start_session(p, {kOperator}); };
  return kernel;
}

}  // namespace

std::vector<Kernel> float_input_kernels() {
  return {nbits_kernel(), dynamic_kernel(QC_U8), dynamic_kernel(QC_S8)};
}

}  // namespace quantcheck::kernels
