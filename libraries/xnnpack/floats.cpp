// Runs XNNPACK's operators for float inputs. The qd8 operators take an input that a convert
// operator has quantized row by row, and the f32 operators take it as it is. Their weights have a
// scale for each channel (qc8w, qc4w) or for each block (qb4w).
#include <cmath>

#include "libraries/xnnpack/operator.h"

#if QUANTCHECK_XNNPACK_IS_CURRENT

namespace quantcheck::kernels::xnnpack {
namespace {

constexpr int32_t kMiddleNibble = 8;

// Returns the library's name for the weights' format, or an empty text if it lacks that format.
std::string weight_format(const qc_problem& p) {
  const qc_tensor& weights = *p.weights;
  if (!has_weight_zero_point(p, weights.dtype == QC_U4 ? kMiddleNibble : 0)) return "";
  if (weights.dtype == QC_S8) return weights.block == 0 ? "qc8w" : "";
  if (p.op != QC_FULLY_CONNECTED) return "";
  if (weights.block == 0) return "qc4w";
  const bool fits = weights.block % XNN_MIN_BLOCKSIZE == 0 &&
                    qc_columns(&weights) % weights.block == 0 && weights.scale_dtype == QC_BF16;
  return fits && p.quantizer != QC_NO_QUANTIZER ? "qb4w" : "";
}

// Each channel starts at a byte, so an odd depth leaves a spare nibble. The dynamic operators
// multiply that nibble, so it holds a weight of 0. For the weight-only operator it holds the code
// 0, as in the library's own tests.
std::vector<uint8_t> pack_nibbles(const qc_problem& p, int32_t zero_point) {
  const qc_tensor& weights = *p.weights;
  const int64_t depth = qc_columns(&weights);
  const int64_t bytes = (depth + 1) / 2;
  std::vector<uint8_t> packed(weights.shape[0] * bytes + XNN_EXTRA_BYTES);
  for (int64_t channel = 0; channel < weights.shape[0]; ++channel) {
    uint8_t* row = &packed[channel * bytes];
    qc_pack(&weights, channel * depth, depth, zero_point - weights.zero_point[0], row);
    if (depth % 2 == 1 && p.quantizer != QC_NO_QUANTIZER) row[bytes - 1] |= zero_point << 4;
  }
  return packed;
}

// Quantizes the input with the library's own operator. A row is a row of an FC, or a whole image of
// a conv.
struct QuantizedRows {
  QuantizedRows(const Operator& convert, const qc_problem& p, const Layer& layer)
      : codes(layer.batch * layer.in_pixels() * layer.inputs() + XNN_EXTRA_BYTES),
        parameters(layer.batch + XNN_EXTRA_QUANTIZATION_PARAMS) {
    const int64_t length = layer.in_pixels() * layer.inputs();
    const int64_t stride = p.op == QC_FULLY_CONNECTED ? qc_row_stride(p.inputs[0]) : length;
    xnn_operator_t op = convert.handle();
    check(xnn_reshape_convert_nc_f32_qd8(op, layer.batch, length, stride, length, kPool),
          "reshape");
    const auto* input = static_cast<const float*>(p.inputs[0]->data);
    check(call_any(xnn_setup_convert_nc_f32_qd8,
                   std::tuple(op, input, codes.data(), parameters.data()),
                   std::tuple(op, input, codes.data(), /*row_sum=*/nullptr, parameters.data())),
          "setup");
    convert.run();
  }

  std::vector<int8_t> codes;
  std::vector<xnn_quantization_params> parameters;
};

// `weights` are the arguments of `create` from the end of the geometry to the weights' codes.
template <qc_op kOp>
std::shared_ptr<Operator> create_float_layer(auto create, const qc_problem& p, int64_t input_stride,
                                             const std::vector<float>& bias, auto... weights) {
  return create_layer<kOp>(create, p, input_stride, weights...,
                           bias.empty() ? nullptr : bias.data(),
                           has_lower_clamp(p) ? static_cast<float>(p.output_min) : -INFINITY,
                           has_upper_clamp(p) ? static_cast<float>(p.output_max) : INFINITY);
}

template <qc_op kOp = QC_FULLY_CONNECTED>
Run prepare_dynamic(auto functions, const qc_problem& first, auto... weights) {
  const auto convert = std::make_shared<Operator>(xnn_create_convert_nc_f32_qd8);
  const auto op = create_float_layer<kOp>(functions.create, first, Layer(first).inputs(),
                                          real_bias(first), weights...);
  return [convert, op, functions](const qc_problem& p) {
    set_pool_threads(p.threads);
    const Layer layer(p);
    const QuantizedRows rows(*convert, p, layer);
    op->template run_layer<kOp>(functions, layer, rows.codes.data(),
                                static_cast<float*>(p.output->data), rows.parameters.data());
  };
}

// These operators add the bias before they scale, as the library's own tests of them expect.
Run prepare_weight_only(auto functions, const qc_problem& first, auto... weights) {
  std::vector<float> bias = real_bias(first);
  const std::vector<float> scales = channel_scales(first);
  for (size_t c = 0; c < bias.size(); ++c) bias[c] /= scales[c];
  const auto op = create_float_layer<QC_FULLY_CONNECTED>(
      functions.create, first, qc_row_stride(first.inputs[0]), bias, weights...);
  return [op, functions](const qc_problem& p) {
    set_pool_threads(p.threads);
    op->template run_layer<QC_FULLY_CONNECTED>(functions, Layer(p),
                                               static_cast<const float*>(p.inputs[0]->data),
                                               static_cast<float*>(p.output->data));
  };
}

Run prepare_blockwise(const qc_problem& p) {
  const qc_tensor& weights = *p.weights;
  std::vector<uint16_t> scales(weights.qparam_count);
  for (size_t i = 0; i < scales.size(); ++i)
    scales[i] = qc_float_to_half(QC_BF16, weights.scale[i]);
  return prepare_dynamic(XNN_FUNCTIONS(fully_connected_nc_qd8_f32_qb4w), p, weights.block,
                         kMiddleNibble, scales.data(), pack_nibbles(p, kMiddleNibble).data());
}

Run prepare_4_bit(const qc_problem& p, const float* scales) {
  if (p.quantizer == QC_NO_QUANTIZER) {
    return prepare_weight_only(XNN_FUNCTIONS(fully_connected_nc_f32_qc4w), p, kMiddleNibble, scales,
                               pack_nibbles(p, kMiddleNibble).data());
  }
  // With a zero point of 0, this operator reads its nibbles as signed.
  const int32_t zero_point = zero_point_of(*p.weights);
  return prepare_dynamic(XNN_FUNCTIONS(fully_connected_nc_qd8_f32_qc4w), p, zero_point, scales,
                         pack_nibbles(p, zero_point).data());
}

}  // namespace

std::string select_float(const qc_problem& p) {
  if (p.op == QC_CONCAT) return "";
  const bool is_dynamic = p.quantizer != QC_NO_QUANTIZER;
  // The convert operator reads an image as one row, which has no gaps.
  if (p.op != QC_FULLY_CONNECTED &&
      (!is_dynamic || qc_row_stride(p.inputs[0]) != qc_columns(p.inputs[0])))
    return "";
  const std::string microkernel = microkernel_of(p);
  const std::string weights = weight_format(p);
  if (microkernel.empty() || weights.empty()) return "";
  return microkernel + (is_dynamic ? "-qd8-" : "-f32-") + weights;
}

Run prepare_float(const qc_problem& p) {
  if (p.weights->block > 0) return prepare_blockwise(p);
  const std::vector<float> scales = channel_scales(p);
  if (p.weights->dtype != QC_S8) return prepare_4_bit(p, scales.data());
  const auto* codes = static_cast<const int8_t*>(p.weights->data);
  if (p.quantizer == QC_NO_QUANTIZER)
    return prepare_weight_only(XNN_FUNCTIONS(fully_connected_nc_f32_qc8w), p, scales.data(), codes);
  if (p.op == QC_CONV) {
    return prepare_dynamic<QC_CONV>(XNN_FUNCTIONS(convolution2d_nhwc_qd8_f32_qc8w), p,
                                    scales.data(), codes);
  }
  if (p.op == QC_CONV_TRANSPOSE) {
    return prepare_dynamic<QC_CONV_TRANSPOSE>(XNN_FUNCTIONS(deconvolution2d_nhwc_qd8_f32_qc8w), p,
                                              scales.data(), codes);
  }
  return prepare_dynamic(XNN_FUNCTIONS(fully_connected_nc_qd8_f32_qc8w), p, scales.data(), codes);
}

}  // namespace quantcheck::kernels::xnnpack

#endif
