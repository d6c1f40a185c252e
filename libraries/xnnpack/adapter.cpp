// Lists XNNPACK's kernels, and runs its static 8-bit operators.
#include <algorithm>

#include "libraries/xnnpack/levels.h"
#include "libraries/xnnpack/operator.h"
#include "libraries/xnnpack/operators.h"

namespace quantcheck::kernels {
namespace xnnpack {
namespace {

std::string select_static(const qc_problem& p) {
  if (p.op == QC_CONCAT || has_bias(p, QC_F32)) return "";
  const int32_t type = p.inputs[0]->dtype;
  if (p.weights->dtype != type || p.output->dtype != type) return "";
  if (type == QC_S8 && !has_symmetric_weights(p)) return "";
  const bool takes_channel_scales = type == QC_S8 && (kIsCurrent || p.op == QC_CONV);
  if (p.weights->qparam_count > 1 && !takes_channel_scales) return "";
  return microkernel_of(p);
}

// The operators differ only in their types, and in how they take the weights' parameters.
template <qc_op kOp, class T>
Run prepare_as(auto functions, const qc_problem& first, auto... weight_parameters) {
  const qc_tensor& input = *first.inputs[0];
  const auto op = create_layer<kOp>(
      functions.create, first, qc_row_stride(&input), zero_point_of(input), scale_of(input),
      weight_parameters..., static_cast<const T*>(first.weights->data),
      first.bias != nullptr ? static_cast<const int32_t*>(first.bias->data) : nullptr,
      zero_point_of(*first.output), scale_of(*first.output), first.output_min, first.output_max);
  return [op, functions](const qc_problem& p) {
    set_pool_threads(p.threads);
    op->template run_layer<kOp>(functions, Layer(p), static_cast<const T*>(p.inputs[0]->data),
                                static_cast<T*>(p.output->data));
  };
}

template <class T>
Run prepare_any(auto fc, auto conv, auto deconv, const qc_problem& p, auto... weight_parameters) {
  if (p.op == QC_CONV) return prepare_as<QC_CONV, T>(conv, p, weight_parameters...);
  if (p.op == QC_CONV_TRANSPOSE)
    return prepare_as<QC_CONV_TRANSPOSE, T>(deconv, p, weight_parameters...);
  return prepare_as<QC_FULLY_CONNECTED, T>(fc, p, weight_parameters...);
}

#define XNN_LAYERS(types)                                                               \
  XNN_FUNCTIONS(fully_connected_nc_##types), XNN_FUNCTIONS(convolution2d_nhwc_##types), \
      XNN_FUNCTIONS(deconvolution2d_nhwc_##types)

Run prepare_static(const qc_problem& p) {
  const std::vector<float> scales = channel_scales(p);
  // The library asserts on a smaller multiplier. It declines one of 256 or more by itself.
  if (scale_of(*p.inputs[0]) * std::ranges::min(scales) / scale_of(*p.output) < 0x1p-32F)
    throw Unsupported("a multiplier below 2^-32");
  if (p.inputs[0]->dtype == QC_U8)
    return prepare_any<uint8_t>(XNN_LAYERS(qu8), p, zero_point_of(*p.weights), scales[0]);
  if (p.weights->qparam_count == 1) return prepare_any<int8_t>(XNN_LAYERS(qs8), p, scales[0]);
#if QUANTCHECK_XNNPACK_IS_CURRENT
  return prepare_any<int8_t>(XNN_LAYERS(qs8_qc8w), p, scales.data());
#else
  return prepare_as<QC_CONV, int8_t>(XNN_FUNCTIONS(convolution2d_nhwc_qc8), p, scales.data());
#endif
}

Kernel kernel_at(const std::string& level, const std::string& prefix,
                 std::string (*select)(const qc_problem&), Run (*prepare)(const qc_problem&)) {
  return {
      .name = "xnnpack/" + prefix + level,
      .flags = QC_REUSE_ACROSS_SHAPES | QC_TAKES_ROW_STRIDES,
      .overread_bytes = XNN_EXTRA_BYTES,
      .version = QUANTCHECK_LIBRARY_VERSION,
      .isa = level,
      .unavailable = why_unavailable(level),
      // The header allows an over-read of every tensor, and VNNI's packing reads past the weights.
      .overread = {.weights = kIsCurrent ? XNN_EXTRA_BYTES : 0},
      .select = select,
      .prepare = [=](const qc_problem& p) {
        initialize_at(level);
        return prepare(p);
      }};
}

}  // namespace

// The library does not name its choice, so this follows its operators' own conditions.
std::string microkernel_of(const qc_problem& p) {
  const Layer layer(p);
  const auto pads_a_stride = [](const Extent& a) { return a.output_padding >= a.stride; };
  if (layer.channels_first || layer.rank > 2 || std::ranges::any_of(layer.axes, pads_a_stride) ||
      p.output_min >= p.output_max)
    return "";
  if (p.op == QC_FULLY_CONNECTED) return "fc";
  if (layer.transposed) {
    const bool covers =
        layer.h().stride <= layer.h().kernel && layer.w().stride <= layer.w().kernel;
    return layer.is_strided() && !layer.is_dilated() && covers ? "subconv" : "deconv";
  }
  if (p.quantizer != QC_NO_QUANTIZER) return "igemm";
  const bool fits_a_tile =
      kIsCurrent ? layer.taps() <= 25 : layer.taps() == 9 || layer.taps() == 25;
  if (layer.is_depthwise() && fits_a_tile) return "dwconv";
  return layer.taps() == 1 && !layer.is_strided() && !layer.is_padded() ? "gemm" : "igemm";
}

}  // namespace xnnpack

std::vector<Kernel> list_kernels() {
  using namespace xnnpack;
  std::vector<Kernel> all;
  for (const std::string& level : levels()) {
    all.push_back(kernel_at(level, "", select_static, prepare_static));
#ifdef __x86_64__
    // On Arm, some microkernels scale in float32 and others in fixed point.
    all.back().rounding = QC_ROUND_F32_HALF_EVEN;
#endif
  }
#if QUANTCHECK_XNNPACK_IS_CURRENT
  for (const std::string& level : levels()) {
    all.push_back(kernel_at(level, "float-", select_float, prepare_float));
    // Each function that creates an operator refuses a scale that is not positive.
    all.back().domain = "not negative_scales and not zero_scales";
    all.back().formats = {.inputs = bits(QC_F32),
                          .weights = bits(QC_S8, QC_S4, QC_U4),
                          .biases = bits(QC_F32),
                          .outputs = bits(QC_F32),
                          .scales = bits(QC_F32, QC_BF16),
                          .quantizers = bits(QC_NO_QUANTIZER, QC_ROW_ASYMMETRIC),
                          .blocks = 1};
  }
  all.push_back({.name = "xnnpack/operators-*",
                 .version = QUANTCHECK_LIBRARY_VERSION,
                 .unavailable = "the adapter has these operators only for XNNPACK's API of 2022"});
#else
  for (const std::string& level : levels()) {
    // The dot-product instructions serve only operators with weights.
    if (level == "neon-dot") continue;
    all.push_back(kernel_at(level, "operators-", select_operator, prepare_operator));
    all.back().flags = 0;
    // Each later pass of a max pool loads whole vectors of the output, as the header allows.
    all.back().overread.output = XNN_EXTRA_BYTES;
    all.back().domain = operators_domain();
    all.back().accuracy = operators_accuracy();
  }
  all.push_back({.name = "xnnpack/float-*",
                 .version = QUANTCHECK_LIBRARY_VERSION,
                 .unavailable = "this version of XNNPACK has no such operators"});
#endif
  return all;
}

}  // namespace quantcheck::kernels
