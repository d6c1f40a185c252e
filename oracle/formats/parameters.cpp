#include "oracle/formats/parameters.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "oracle/error.h"

namespace quantcheck {
namespace {

void require_finite(std::span<const float> values) {
  if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); }))
    throw Error("a tensor with an infinity or a NaN cannot be quantized");
}

Tensor quantize_runs(const Shape& shape, std::span<const float> values, DType type, size_t runs,
                     Parameters (*choose)(Interval, DType)) {
  require_finite(values);
  Tensor tensor{type, shape, {}, {}, {}, {}};
  tensor.data.reserve(values.size());
  const size_t length = values.size() / runs;
  for (size_t i = 0; i < runs; ++i) {
    const std::span<const float> run = values.subspan(i * length, length);
    Interval range{0, 0};
    for (const double value : run) range.include(value);
    const Parameters parameters = choose(range, type);
    tensor.scale.push_back(parameters.scale);
    tensor.zero_point.push_back(parameters.zero_point);
    for (const float value : run) tensor.data.push_back(quantize(value, parameters, type));
  }
  return tensor;
}

}  // namespace

float to_scale(double value) {
  return static_cast<float>(std::clamp<double>(value, std::numeric_limits<float>::denorm_min(),
                                               std::numeric_limits<float>::max()));
}

Parameters choose_parameters(Interval range, DType type) {
  const double low = std::min(range.low, 0.0);
  const double high = std::max(range.high, 0.0);
  const float scale =
      high == low ? 1.0F
                  : to_scale((high - low) / (static_cast<double>(highest(type)) - lowest(type)));
  const double zero_point = std::nearbyint(lowest(type) - low / scale);
  return {scale, static_cast<int32_t>(std::clamp<double>(zero_point, lowest(type), highest(type)))};
}

Parameters choose_symmetric_parameters(Interval range, DType type) {
  const double reach = std::max({-range.low, range.high, 0.0});
  return {reach == 0 ? 1.0F : to_scale(2 * reach / 255), middle(type)};
}

Parameters choose_weight_parameters(Interval range, DType type) {
  if (type != DType::s8) return choose_parameters(range, type);
  const double reach = std::max({-range.low, range.high, 0.0});
  return {reach == 0 ? 1.0F : to_scale(2 * reach / 254), 0};
}

int32_t quantize(double real, Parameters parameters, DType type) {
  const double stored = std::nearbyint(real / parameters.scale) + parameters.zero_point;
  return static_cast<int32_t>(std::clamp<double>(stored, lowest(type), highest(type)));
}

Tensor quantize_activations(const Shape& shape, std::span<const float> values, DType type) {
  return quantize_runs(shape, values, type, 1, choose_parameters);
}

Tensor quantize_weights(const Shape& shape, std::span<const float> values, DType type,
                        size_t runs) {
  Tensor weights = quantize_runs(shape, values, type, runs, choose_weight_parameters);
  // A subnormal scale is too coarse to keep the ends of the range at 127.
  for (int32_t& weight : weights.data) weight = std::max(weight, -INT8_MAX);
  return weights;
}

Bias quantize_bias(const Case& test, std::span<const float> values) {
  require_finite(values);
  Bias bias;
  for (int64_t c = 0; c < std::ssize(values); ++c) {
    const double unit = double{test.input().scale[0]} * test.weights.scale[test.parameter_index(c)];
    bias.data.push_back(quantize(values[c] / unit, {}, DType::s32));
  }
  return bias;
}

Interval real_range(const Reference& reference) {
  Interval range{0, 0};
  const Reference ends = extremes_of(reference);
  for (size_t i = 0; i < ends.size(); ++i) range.include(ends.real(i));
  return range;
}

}  // namespace quantcheck
