// Runs PyTorch's linear operators for float inputs: the weight-only and the dynamic ones.
#include <ATen/ops/from_blob.h>

#include <algorithm>

#include "libraries/torch/common.h"

namespace quantcheck::kernels {
namespace {

constexpr uint32_t kFloats = bits(QC_F32, QC_F16, QC_BF16);

// The aten operators take only matrices.
at::Tensor matrix_view(const qc_tensor& t) {
  return at::from_blob(t.data, {qc_rows(&t), qc_columns(&t)}, {qc_row_stride(&t), 1},
                       scalar_type(t.dtype));
}

// Weights with one scale for each channel count as one group, which is as long as the depth.
int64_t group_size(const qc_tensor& weights) {
  return weights.block == 0 ? weights.shape[1] : std::min<int64_t>(weights.block, weights.shape[1]);
}

// Returns the scales or the offsets as a tensor of [channels, groups].
at::Tensor by_group(const qc_problem& p, const float* values, int32_t dtype) {
  const int64_t groups = qc_block_count(p.weights);
  std::vector<float> spread(p.weights->shape[0] * groups);
  for (int64_t i = 0; i < std::ssize(spread) && values != nullptr; ++i)
    spread[i] = values[qc_qparam_index(&p, i / groups) + i % groups];
  return at::from_blob(spread.data(), {p.weights->shape[0], groups}, at::kFloat)
      .to(scalar_type(dtype), /*non_blocking=*/false, /*copy=*/true);
}

// PyTorch's nibbles are unsigned, with 8 for zero.
int32_t nibble_shift(const qc_tensor& weights) { return weights.dtype == QC_S4 ? 8 : 0; }

bool is_centred_nibbles(const qc_tensor& weights) {
  const auto is_middle = [&](int32_t zero) { return zero + nibble_shift(weights) == 8; };
  return qc_dtype_bits(weights.dtype) == 4 &&
         std::ranges::all_of(std::span(weights.zero_point, weights.qparam_count), is_middle);
}

bool is_unclamped_linear(const qc_problem& p) {
  return p.op == QC_FULLY_CONNECTED && p.output->dtype == p.inputs[0]->dtype &&
         !has_lower_clamp(p) && !has_upper_clamp(p);
}

std::string select_weight_only(const qc_problem& p) {
  if (!is_unclamped_linear(p) || p.bias != nullptr) return "";
  const qc_tensor& input = *p.inputs[0];
  const qc_tensor& weights = *p.weights;
  // The scales must have the input's type. A float32 holds a scale of any type.
  if (input.dtype != QC_F32 && weights.scale_dtype != input.dtype) return "";
  // Only bfloat16 has vector code.
  const std::string variant = input.dtype == QC_BF16 ? "-bf16" : "";
  if (weights.dtype == QC_S8) {
    const bool takes =
        has_symmetric_weights(p) && weights.offset == nullptr && qc_block_count(&weights) == 1;
    return takes ? "int8" + variant : "";
  }
  const int64_t group = group_size(weights);
  const bool takes = is_centred_nibbles(weights) && weights.shape[0] % 16 == 0 &&
                     (group == 32 || group == 64 || group == 128 || group == 256) &&
                     weights.shape[1] % group == 0 && qc_row_stride(&input) == qc_columns(&input);
  return takes ? "int4" + variant : "";
}

Run prepare_weight_only(const qc_problem& first) {
  use_threads(first.threads);
  const qc_tensor& weights = *first.weights;
  const int32_t type = first.inputs[0]->dtype;
  const at::Tensor scales = by_group(first, weights.scale, type);
  std::string name = "aten::_weight_int8pack_mm";
  std::vector<c10::IValue> operands{plain_view(weights), scales.flatten()};
  if (weights.dtype != QC_S8) {
    const at::Tensor codes = plain_view(weights).to(at::kInt).add(nibble_shift(weights));
    const c10::List<at::Tensor> pair{scales.t(), by_group(first, weights.offset, type).t()};
    name = "aten::_weight_int4pack_mm_for_cpu";
    operands = {call("aten::_convert_weight_to_int4pack_for_cpu", {codes, /*innerKTiles=*/2}),
                group_size(weights), call("aten::stack", {pair, 2}).toTensor().contiguous()};
  }
  return [name, operands](const qc_problem& p) {
    std::vector<c10::IValue> arguments = operands;
    arguments.insert(arguments.begin(), matrix_view(*p.inputs[0]));
    store_result(call(name, arguments).toTensor(), matrix_view(*p.output));
  };
}

std::string select_dynamic_int4(const qc_problem& p) {
  if (!is_unclamped_linear(p) || !is_centred_nibbles(*p.weights)) return "";
  const int64_t depth = p.weights->shape[1];
  const int64_t group = group_size(*p.weights);
  // The operator's weights are documented as [N, groups, group size / 2].
  if (depth % 2 != 0) return "";
  const bool is_bf16 = p.inputs[0]->dtype == QC_BF16;
  if (group == depth) return is_bf16 ? "channelwise-bf16" : "channelwise";
  return !is_bf16 && group % 32 == 0 && depth % group == 0 ? "groupwise" : "";
}

Run prepare_dynamic_int4(const qc_problem& first) {
  use_threads(first.threads);
  const qc_tensor& weights = *first.weights;
  const int64_t channels = weights.shape[0];
  const int64_t depth = weights.shape[1];
  const int64_t group = group_size(weights);
  std::vector<uint8_t> bytes(channels * depth / 2);
  qc_pack(&weights, 0, channels * depth, nibble_shift(weights), bytes.data());
  const c10::IValue packed =
      call("aten::_dyn_quant_pack_4bit_weight",
           {at::from_blob(bytes.data(), {channels, depth / 2}, at::kByte).clone(),
            by_group(first, weights.scale, weights.scale_dtype), bias_of(first), group, depth,
            channels});
  return [=](const qc_problem& p) {
    const c10::IValue result = call("aten::_dyn_quant_matmul_4bit",
                                    {matrix_view(*p.inputs[0]), packed, group, depth, channels});
    store_result(result.toTensor(), matrix_view(*p.output));
  };
}

std::string select_dynamic(at::QEngine engine, const qc_problem& p) {
  if (p.op != QC_FULLY_CONNECTED || p.inputs[0]->rank < 2) return "";
  if (has_upper_clamp(p) || (has_lower_clamp(p) && p.output_min != 0)) return "";
  if (engine == at::QEngine::ONEDNN && !has_symmetric_weights(p)) return "";
  return has_lower_clamp(p) ? "linear-relu" : "linear";
}

Run prepare_dynamic(at::QEngine engine, const qc_problem& first) {
  at::globalContext().setQEngine(engine);
  use_threads(first.threads);
  const c10::IValue packed =
      call("quantized::linear_prepack", {quantized_weights(first, Layer(first)), bias_of(first)});
  return [packed](const qc_problem& p) {
    const bool reduce_range = p.quantizer == QC_TENSOR_7_BIT;
    const c10::IValue result =
        call(fuses_relu(p) ? "quantized::linear_relu_dynamic" : "quantized::linear_dynamic",
             {plain_view(*p.inputs[0]), packed, reduce_range});
    store_result(result.toTensor(), plain_view(*p.output));
  };
}

Kernel dynamic_kernel(at::QEngine engine, qc_saturation saturation) {
  // QNNPACK warns that it ignores reduce_range.
  const uint32_t reduced = engine == at::QEngine::QNNPACK ? 0 : bits(QC_TENSOR_7_BIT);
  return {.saturation = saturation,
          .flags = QC_REUSE_ACROSS_SHAPES | QC_TAKES_ROW_STRIDES,
          // PyTorch raises a smaller step to SMALL_SCALE_THRESHOLD, which is in QuantUtils.h.
          .domain = "min_input_step >= 0.000061",
          .select = [=](const qc_problem& p) { return select_dynamic(engine, p); },
          .prepare = [=](const qc_problem& p) { return prepare_dynamic(engine, p); },
          .formats = {.inputs = bits(QC_F32),
                      .weights = bits(QC_S8),
                      .biases = bits(QC_F32),
                      .outputs = bits(QC_F32),
                      .quantizers = bits(QC_TENSOR_ASYMMETRIC) | reduced}};
}

}  // namespace

std::vector<Kernel> torch_float_kernels() {
  const Kernel weight_only{
      .flags = QC_REUSE_ACROSS_SHAPES | QC_TAKES_ROW_STRIDES,
      // PyTorch's own tensors are at least this aligned. Row strides still give unaligned rows.
      .alignment = 32,
      .select = select_weight_only,
      .prepare = prepare_weight_only,
      .formats = {.inputs = kFloats,
                  .weights = bits(QC_S8, QC_U4, QC_S4),
                  .outputs = kFloats,
                  .scales = kFloats,
                  .blocks = 1,
                  .offsets = 1}};
  const Kernel int4{.flags = QC_REUSE_ACROSS_SHAPES | QC_TAKES_ROW_STRIDES,
                    .select = select_dynamic_int4,
                    .prepare = prepare_dynamic_int4,
                    .formats = {.inputs = bits(QC_F32, QC_BF16),
                                .weights = bits(QC_U4, QC_S4),
                                .biases = kFloats,
                                .outputs = bits(QC_F32, QC_BF16),
                                .scales = kFloats,
                                .quantizers = bits(QC_ROW_ASYMMETRIC),
                                .blocks = 1}};
  using enum at::QEngine;
  const Kernel onednn = dynamic_kernel(ONEDNN, QC_SATURATES_ADJACENT_PAIRS);
  return {
      capped("weight-only", "avx2", weight_only),
      capped("weight-only-sse2", "sse2", weight_only),
      capped("weight-only-avx512", "avx512", weight_only),
      capped("dynamic-int4", "avx2", int4),
      capped("dynamic-x86", isa_of_x86_engine(), dynamic_kernel(X86, QC_SATURATES_ADJACENT_PAIRS)),
      capped("dynamic-fbgemm", "avx2", dynamic_kernel(FBGEMM, QC_SATURATES_ADJACENT_PAIRS)),
      capped("dynamic-qnnpack", "sse2", dynamic_kernel(QNNPACK, QC_SATURATES_NEVER)),
      capped("dynamic-onednn", "avx2", onednn),
      capped("dynamic-onednn-avx512", "avx512", onednn),
      capped("dynamic-onednn-avx512-vnni", "avx512-vnni",
             dynamic_kernel(ONEDNN, QC_SATURATES_NEVER))};
}

}  // namespace quantcheck::kernels
