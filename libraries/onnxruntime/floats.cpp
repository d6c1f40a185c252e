// ONNX Runtime's operators for a float input: MatMulNBits and DynamicQuantizeMatMul.
#include <bit>
#include <cmath>
#include <memory>

#include "libraries/onnxruntime/model.h"

namespace quantcheck::kernels {
namespace {

constexpr const char* kNBits = "MatMulNBits";
constexpr const char* kDynamic = "DynamicQuantizeMatMul";

// ONNX has no fused activation, so only a case that names the operator may have a Clip.
bool fits_operator(const qc_problem& p, const char* op) {
  const int32_t type = p.output->dtype;
  const bool is_plain = !names_onnx(p) && !has_lower_clamp(p) && !has_upper_clamp(p);
  return p.op == QC_FULLY_CONNECTED && (is_plain || names_one_of(p, {op})) &&
         p.inputs[0]->dtype == type && (p.bias == nullptr || p.bias->dtype == type);
}

// An offset is a zero point with a fraction.
double float_zero_point(const qc_tensor& weights, int64_t i) {
  return weights.zero_point[i] - double{weights.offset[i]} / weights.scale[i];
}

// The operator keeps them in the input's type. Only float32's rounding lies within the bound.
bool f16_holds_parameters(const qc_tensor& weights) {
  const auto is_held = [](double value) {
    const auto single = static_cast<float>(value);
    return qc_half_to_float(QC_F16, qc_float_to_half(QC_F16, single)) == single;
  };
  for (int64_t i = 0; i < weights.qparam_count; ++i) {
    if (!is_held(weights.scale[i])) return false;
    if (weights.offset != nullptr && !is_held(float_zero_point(weights, i))) return false;
  }
  return true;
}

// On x86, levels 0 to 3 all compute in float32, so they take turns.
int64_t accuracy_level(const qc_problem& p) {
  if (p.quantizer == QC_BLOCK_SYMMETRIC) return 4;
  return p.model_version > 0 ? 0 : p.weights->shape[0] % 4;
}

std::string nbits_path(const qc_problem& p) {
  if (!fits_operator(p, kNBits)) return "";
  const qc_tensor& weights = *p.weights;
  // The library answers each of these with an error.
  if (weights.block < 16 || !std::has_single_bit(static_cast<uint32_t>(weights.block)) ||
      (weights.offset != nullptr && weights.dtype != QC_U4) ||
      (p.output->dtype == QC_F16 && weights.dtype == QC_U2))
    return "";
  if (p.output->dtype == QC_F16 && !f16_holds_parameters(weights)) return "";
  const std::string path = kNBits + ("-" + std::to_string(qc_dtype_bits(weights.dtype)));
  if (weights.offset != nullptr) return path + "-float-zero";
  return path + (p.quantizer == QC_BLOCK_SYMMETRIC ? "-int8" : "-float");
}

// Each row of `row` codes is filled up to the bytes that `dims` gives it.
void add_packed(const qc_tensor& codes, int64_t row, const Dims& dims, ModelBuilder& model) {
  const int64_t bytes = dims[1] * (dims.size() > 2 ? dims[2] : 1);
  std::vector<uint8_t> packed(dims[0] * bytes);
  for (int64_t c = 0; c < dims[0]; ++c) qc_pack(&codes, c * row, row, 0, &packed[c * bytes]);
  model.add_constant(QC_U8, dims, [&](int64_t i) { return packed[i]; });
}

void add_nbits_zero_points(const qc_problem& p, ModelBuilder& model) {
  const qc_tensor& weights = *p.weights;
  const int64_t blocks = qc_block_count(&weights);
  if (weights.offset != nullptr) {
    return model.add_constant(p.output->dtype, {weights.shape[0], blocks},
                              [&](int64_t i) { return float_zero_point(weights, i); });
  }
  const int32_t width = qc_dtype_bits(weights.dtype);
  std::vector<uint8_t> zeros(weights.zero_point, weights.zero_point + weights.qparam_count);
  if (std::ranges::count(zeros, 1 << (width - 1)) == std::ssize(zeros)) return model.skip_input();
  add_packed({.dtype = weights.dtype, .data = zeros.data()}, blocks,
             {weights.shape[0], (blocks * width + 7) / 8}, model);
}

void add_nbits_operands(const qc_problem& p, ModelBuilder& model) {
  const qc_tensor& weights = *p.weights;
  const int64_t outputs = weights.shape[0];
  const int64_t blocks = qc_block_count(&weights);
  const int64_t width = qc_dtype_bits(weights.dtype);
  add_packed(weights, weights.shape[1], {outputs, blocks, weights.block * width / 8}, model);
  model.add_constant(p.output->dtype, {outputs, blocks},
                     [&](int64_t i) { return weights.scale[i]; });
  add_nbits_zero_points(p, model);
  model.skip_input();  // g_idx
  model.set("K", weights.shape[1]);
  model.set("N", outputs);
  model.set("bits", width);
  model.set("block_size", int64_t{weights.block});
  model.set("accuracy_level", accuracy_level(p));
}

void add_dynamic_operands(const qc_problem& p, ModelBuilder& model) {
  const int64_t outputs = p.weights->shape[0];
  const int64_t depth = p.weights->shape[1];
  model.add_constant(p.weights->dtype, {depth, outputs}, [&](int64_t i) {
    return load(*p.weights, i % outputs * depth + i / outputs);
  });
  model.add_parameters(*p.weights);
}

// With its name, a matmul keeps the input's dimensions.
qc_problem with_operator(qc_problem p, std::string_view op) {
  if (!names_onnx(p)) p.model_version = 0;
  p.model_operator[op.copy(p.model_operator, op.size())] = '\0';
  return p;
}

Run prepare_float_input(const qc_problem& given, const char* op,
                        void (*add_operands)(const qc_problem&, ModelBuilder&)) {
  const qc_problem first = with_operator(given, op);
  const int32_t type = first.output->dtype;
  ModelBuilder model;
  model.add_input(first, *first.inputs[0], type);
  add_operands(first, model);
  add_bias(first, model);
  const std::string result = model.add_node(op, true);
  if (has_lower_clamp(first) || has_upper_clamp(first)) {
    add_clip(result, type,
             {has_lower_clamp(first) ? first.output_min : -HUGE_VAL,
              has_upper_clamp(first) ? first.output_max : HUGE_VAL},
             model);
  }
  return [op, session = std::make_shared<Ort::Session>(model.start(first, false))](
             const qc_problem& p) { run_session(*session, with_operator(p, op)); };
}

Kernel float_input_kernel(const std::string& variant, const qc_formats& formats) {
  return {.name = "onnxruntime/" + variant,
          .flags = QC_REUSE_ACROSS_SHAPES | QC_RUNS_ONNX_MODELS,
          .version = Ort::GetVersionString(),
          .isa = best_isa(),
          .formats = formats};
}

Kernel nbits_kernel() {
  constexpr uint32_t kFloats = bits(QC_F32, QC_F16);
  Kernel kernel =
      float_input_kernel("nbits", {.inputs = kFloats,
                                   .weights = bits(QC_U2, QC_U4, QC_U8),
                                   .biases = kFloats,
                                   .outputs = kFloats,
                                   .scales = kFloats,
                                   .quantizers = bits(QC_NO_QUANTIZER, QC_BLOCK_SYMMETRIC),
                                   .blocks = 1,
                                   .offsets = 1});
  kernel.select = nbits_path;
  kernel.prepare = [](const qc_problem& p) {
    return prepare_float_input(p, kNBits, add_nbits_operands);
  };
  return kernel;
}

Kernel dynamic_kernel(qc_dtype weights) {
  Kernel kernel = float_input_kernel(weights == QC_U8 ? "dynamic-u8" : "dynamic-s8",
                                     {.inputs = bits(QC_F32),
                                      .weights = bits(weights),
                                      .biases = bits(QC_F32),
                                      .outputs = bits(QC_F32),
                                      .quantizers = bits(QC_TENSOR_ASYMMETRIC)});
  if (weights == QC_S8) kernel.saturation = QC_SATURATES_ADJACENT_PAIRS;
  kernel.select = [](const qc_problem& p) { return fits_operator(p, kDynamic) ? kDynamic : ""; };
  kernel.prepare = [](const qc_problem& p) {
    return prepare_float_input(p, kDynamic, add_dynamic_operands);
  };
  return kernel;
}

}  // namespace

std::vector<Kernel> float_input_kernels() {
  return {nbits_kernel(), dynamic_kernel(QC_U8), dynamic_kernel(QC_S8)};
}

}  // namespace quantcheck::kernels
