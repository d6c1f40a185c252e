#include "libraries/onednn/request.h"

#include <omp.h>

#include <algorithm>
#include <cfloat>
#include <deque>

namespace quantcheck::kernels::onednn {
namespace {

constexpr size_t kRememberedChoices = 32;

// oneDNN always counts the channels second, and takes the layout as strides.
memory::desc plain(const Layer& layer, memory::data_type type, memory::dims leading,
                   int64_t channels, int64_t Extent::* size) {
  memory::dims dims = std::move(leading);
  const size_t channel_axis = dims.size();
  dims.push_back(channels);
  for (const Extent& axis : layer.used_axes()) dims.push_back(axis.*size);
  memory::dims strides(dims.size());
  int64_t step = layer.channels_first ? 1 : channels;
  strides[channel_axis] = 1;
  for (size_t i = dims.size(); i-- > 0;) {
    if (i == channel_axis && !layer.channels_first) continue;
    strides[i] = step;
    step *= dims[i];
  }
  return {dims, type, strides};
}

memory::dims filter_counts(const Layer& layer) {
  if (layer.groups > 1) return {layer.groups, layer.group_outputs};
  return {layer.group_outputs};
}

memory::desc row_major(memory::dims dims, int64_t columns, memory::data_type type) {
  using enum memory::format_tag;
  dims.push_back(columns);
  return {dims, type, std::array{ab, abc, abcd, abcde}.at(dims.size() - 2)};
}

// A matmul's weights and bias have the rank of its input, and are broadcast over the batch.
memory::dims broadcast_matrix(const Request& r, int64_t rows) {
  memory::dims dims(r.matmul_rows.size(), 1);
  dims.back() = rows;
  return dims;
}

memory::dims weight_dims(const Request& r) {
  const Layer& layer = r.layer;
  memory::dims dims = r.is_matmul() ? broadcast_matrix(r, layer.inputs()) : filter_counts(layer);
  dims.push_back(r.is_matmul() ? layer.outputs() : layer.group_inputs);
  for (const Extent& axis : layer.used_axes()) dims.push_back(axis.kernel);
  return dims;
}

// The mask names the axis of channels: of the output in version 2, and of the weights in version 3.
int channel_mask(const Request& r) {
  if (r.is_matmul()) return 1 << r.matmul_rows.size();
  if (DNNL_VERSION_MAJOR < 3) return 0b10;
  return r.layer.groups > 1 ? 0b11 : 0b1;
}

// Post-ops come before the output's zero point and, in version 3, before its scale.
std::optional<Request::Clamp> clamp_of(const qc_problem& p) {
  if (!has_lower_clamp(p) && !has_upper_clamp(p)) return std::nullopt;
  const double step = DNNL_VERSION_MAJOR >= 3 ? scale_of(*p.output) : 1;
  const double zero = zero_point_of(*p.output);
  const bool relu = !has_upper_clamp(p) && p.output_min == zero;
  const auto bound = [&](int32_t stored, bool is_set) {
    if (!is_set && qc_is_float(p.output->dtype)) return stored < 0 ? -FLT_MAX : FLT_MAX;
    return static_cast<float>((stored - zero) * step);
  };
  return Request::Clamp{relu ? dnnl::algorithm::eltwise_relu : dnnl::algorithm::eltwise_clip,
                        bound(p.output_min, has_lower_clamp(p)),
                        relu ? 0 : bound(p.output_max, has_upper_clamp(p))};
}

dnnl::primitive_attr attributes_of(const Request& r) {
  dnnl::primitive_attr attributes;
  dnnl::post_ops post_ops;
#if DNNL_VERSION_MAJOR >= 3
  for (const auto& [kind, tensor, dtype, varies] : r.parameters) {
    // Blocks lie along the axis before that of the channels.
    const bool has_blocks = varies && r.block > 0;
    const int mask = (varies ? channel_mask(r) : 0) | (has_blocks ? channel_mask(r) >> 1 : 0);
    const memory::dims groups = has_blocks ? memory::dims{r.block, 1} : memory::dims{};
    kind == DNNL_ARG_ATTR_SCALES ? attributes.set_scales(tensor, mask, groups, type_of(dtype))
                                 : attributes.set_zero_points(tensor, mask, groups, type_of(dtype));
  }
  // The math mode lets the library turn integer weights into the input's type.
  using enum memory::data_type;
  if (r.input_type == f32) attributes.set_fpmath_mode(dnnl::fpmath_mode::strict, true);
  if (r.input_type == f16) attributes.set_fpmath_mode(dnnl::fpmath_mode::f16, true);
  if (r.input_type == bf16) attributes.set_fpmath_mode(dnnl::fpmath_mode::bf16, true);
  if (r.clamp) post_ops.append_eltwise(r.clamp->algorithm, r.clamp->low, r.clamp->high);
#else
  for (const Request::Parameter& zeros : r.parameters)
    attributes.set_zero_points(zeros.tensor, zeros.varies ? channel_mask(r) : 0,
                               {DNNL_RUNTIME_S32_VAL});
  if (r.is_scaled)
    attributes.set_output_scales(r.output_scales.size() > 1 ? channel_mask(r) : 0, r.output_scales);
  if (r.clamp) post_ops.append_eltwise(1, r.clamp->algorithm, r.clamp->low, r.clamp->high);
#endif
  if (r.clamp) attributes.set_post_ops(post_ops);
  return attributes;
}

template <class Primitive, class... Arguments>
dnnl::primitive_desc describe_as(const dnnl::engine& engine, const dnnl::primitive_attr& attributes,
                                 const Arguments&... arguments) {
#if DNNL_VERSION_MAJOR >= 3
  return typename Primitive::primitive_desc(engine, arguments..., attributes);
#else
  return typename Primitive::primitive_desc({arguments...}, attributes, engine);
#endif
}

dnnl::primitive_desc describe(const dnnl::engine& engine, const Request& r) {
  const Layer& layer = r.layer;
  const dnnl::primitive_attr attributes = attributes_of(r);
  const memory::desc weights =
      r.has_nibbles ? r.given_weights()
                    : memory::desc(weight_dims(r), r.weight_type, memory::format_tag::any);
  if (r.is_matmul())
    return describe_as<dnnl::matmul>(engine, attributes, r.source(), weights, r.bias(),
                                     r.destination());
  constexpr auto kInference = dnnl::prop_kind::forward_inference;
  if (layer.rank == 0) {
    return describe_as<dnnl::inner_product_forward>(engine, attributes, kInference, r.source(),
                                                    weights, r.bias(), r.destination());
  }
  memory::dims holes;
  memory::dims pads_end;
  for (const Extent& axis : layer.used_axes()) {
    holes.push_back(axis.dilation - 1);
    pads_end.push_back(axis.pad_end - axis.output_padding);
  }
  const memory::dims strides = layer.per_axis(&Extent::stride);
  const memory::dims pads_begin = layer.per_axis(&Extent::pad_begin);
  if (layer.transposed) {
    return describe_as<dnnl::deconvolution_forward>(
        engine, attributes, kInference, dnnl::algorithm::deconvolution_direct, r.source(), weights,
        r.bias(), r.destination(), strides, holes, pads_begin, pads_end);
  }
  return describe_as<dnnl::convolution_forward>(
      engine, attributes, kInference, dnnl::algorithm::convolution_direct, r.source(), weights,
      r.bias(), r.destination(), strides, holes, pads_begin, pads_end);
}

template <class T>
std::vector<T> by_block(const qc_tensor& weights, const T* by_channel) {
  return transposed(std::span(by_channel, weights.qparam_count), weights.shape[0]);
}

// The library takes 4-bit zero points only with even sizes.
int32_t zero_point_dtype_of(const qc_tensor& weights) {
  if (weights.shape[0] % 2 == 0 && weights.shape[1] % 2 == 0) return weights.dtype;
  return qc_is_unsigned(weights.dtype) ? QC_U8 : QC_S8;
}

std::vector<Request::Parameter> parameters_of(const qc_problem& p,
                                              [[maybe_unused]] bool is_scaled) {
  const qc_tensor& input = *p.inputs[0];
  const qc_tensor& weights = *p.weights;
  std::vector<Request::Parameter> all;
  // For blocks or 4 bits, the JIT code takes only zero points of their tensors' own types.
  const bool is_grouped = weights.block > 0 || qc_dtype_bits(weights.dtype) == 4;
  constexpr int kZeros = DNNL_ARG_ATTR_ZERO_POINTS;
  if (zero_point_of(input) != 0)
    all.push_back({kZeros, DNNL_ARG_SRC, is_grouped ? input.dtype : QC_S32});
  if (!has_symmetric_weights(p)) {
    const bool varies = !has_weight_zero_point(p, weights.zero_point[0]);
    const bool keeps_type = is_grouped || (varies && is_compressed(p));
    all.push_back(
        {kZeros, DNNL_ARG_WEIGHTS, keeps_type ? zero_point_dtype_of(weights) : QC_S32, varies});
  }
  if (zero_point_of(*p.output) != 0) all.push_back({kZeros, DNNL_ARG_DST, QC_S32});
#if DNNL_VERSION_MAJOR >= 3
  if (!is_scaled) return all;
  constexpr int kScales = DNNL_ARG_ATTR_SCALES;
  if (!qc_is_float(input.dtype)) all.push_back({kScales, DNNL_ARG_SRC, QC_F32});
  all.push_back({kScales, DNNL_ARG_WEIGHTS, weights.scale_dtype,
                 weights.qparam_count > 1 || weights.block > 0});
  if (p.output->qparam_count > 0) all.push_back({kScales, DNNL_ARG_DST, QC_F32});
#endif
  return all;
}

}  // namespace

memory::data_type type_of(int32_t dtype) {
  using enum memory::data_type;
#if DNNL_VERSION_MAJOR >= 3
  return std::array{u8, s8, s32, f32, undef, undef, f16, bf16, u4, s4}.at(dtype);
#else
  return std::array{u8, s8, s32, f32}.at(dtype);
#endif
}

bool is_compressed(const qc_problem& p) {
  const auto is_half = [](const qc_tensor* t) {
    return t != nullptr && qc_dtype_bits(t->dtype) == 16;
  };
  return !is_8_bit(*p.inputs[0]) || !is_8_bit(*p.weights) || p.weights->block > 0 ||
         is_half(p.output) || is_half(p.bias) || p.weights->scale_dtype != QC_F32;
}

std::vector<float> weight_scales(const qc_problem& p) {
  if (p.weights->block > 0) return by_block(*p.weights, p.weights->scale);
  std::vector<float> scales = channel_scales(p);
  if (p.weights->qparam_count <= 1) scales.resize(1);
  return scales;
}

std::vector<int32_t> weight_zero_points(const qc_problem& p) {
  std::vector<int32_t> zero_points =
      p.weights->block > 0 ? by_block(*p.weights, p.weights->zero_point) : channel_zero_points(p);
  if (std::ranges::count(zero_points, zero_points.front()) == std::ssize(zero_points))
    zero_points.resize(1);
  return zero_points;
}

Request::Request(const qc_problem& p, bool as_matmul)
    : layer(p),
      threads(p.threads),
      input_type(type_of(p.inputs[0]->dtype)),
      weight_type(type_of(p.weights->dtype)),
      output_type(type_of(p.output->dtype)),
      is_scaled(p.output->dtype != QC_S32 || p.output->qparam_count > 0),
      has_nibbles(qc_dtype_bits(p.weights->dtype) == 4),
      block(p.weights->block),
      parameters(parameters_of(p, is_scaled)),
      clamp(clamp_of(p)) {
  if (as_matmul) {
    matmul_rows = shape_of(*p.inputs[0]);
    matmul_rows.pop_back();
    if (matmul_rows.empty()) matmul_rows = {1};
  }
  if (p.bias != nullptr) {
    // Version 3 adds the bias after it scales, so there it is in real units.
    const bool is_converted = DNNL_VERSION_MAJOR >= 3 && is_scaled && has_bias(p, QC_S32);
    bias_type = is_converted ? memory::data_type::f32 : type_of(p.bias->dtype);
  }
  if (DNNL_VERSION_MAJOR >= 3 || !is_scaled) return;
  for (const double scale : weight_scales(p)) {
    output_scales.push_back(
        static_cast<float>(scale * scale_of(*p.inputs[0]) / scale_of(*p.output)));
  }
}

memory::desc Request::source() const {
  if (is_matmul()) return row_major(matmul_rows, layer.inputs(), input_type);
  return plain(layer, input_type, {layer.batch}, layer.inputs(), &Extent::in);
}

memory::desc Request::given_weights() const {
  if (!is_matmul())
    return plain(layer, weight_type, filter_counts(layer), layer.group_inputs, &Extent::kernel);
  if (goes_by_depth())
    return row_major(broadcast_matrix(*this, layer.inputs()), layer.outputs(), weight_type);
  using enum memory::format_tag;
  return {weight_dims(*this), weight_type,
          std::array{ba, acb, abdc, abced}.at(matmul_rows.size() - 1)};
}

memory::desc Request::bias() const {
  if (!bias_type) return {};
  if (is_matmul()) return row_major(broadcast_matrix(*this, 1), layer.outputs(), *bias_type);
  return {{layer.outputs()}, *bias_type, memory::format_tag::x};
}

memory::desc Request::destination() const {
  if (is_matmul()) return row_major(matmul_rows, layer.outputs(), output_type);
  return plain(layer, output_type, {layer.batch}, layer.outputs(), &Extent::out);
}

// The latest choices are kept, because choosing takes longer than most cases run, and one case asks
// five times or more.
std::optional<dnnl::primitive_desc> choose(const dnnl::engine& engine, const Request& request) {
  using Choice = std::pair<Request, dnnl::primitive_desc>;
  static std::deque<Choice> latest;
  omp_set_num_threads(request.threads);
  const auto known = std::ranges::find(latest, request, &Choice::first);
  if (known != latest.end()) return known->second;
  try {
    latest.emplace_front(request, describe(engine, request));
  } catch (const dnnl::error& error) {
    if (error.status == dnnl_unimplemented || error.status == dnnl_invalid_arguments)
      return std::nullopt;
    throw;
  }
  if (latest.size() > kRememberedChoices) latest.pop_back();
  return latest.front().second;
}

}  // namespace quantcheck::kernels::onednn
