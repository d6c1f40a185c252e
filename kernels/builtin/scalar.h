// A portable kernel for every static 8-bit problem. It works in small steps, which the planted bugs
// replace one by one.
#pragma once

#include <span>
#include <vector>

#include "kernels/adapter.h"
#include "kernels/layer.h"

namespace quantcheck::kernels {

// Operands holds one call's operands unpacked, with a scale, zero point and bias for each output
// channel.
struct Operands {
  Operands(const qc_problem& problem, qc_rounding model);

  Layer layer;
  qc_rounding rounding;
  std::vector<int16_t> input;
  float input_scale;
  int32_t input_zero;
  int32_t padding;
  std::vector<int16_t> weights;
  std::vector<float> weight_scale;
  std::vector<int32_t> weight_zero;
  std::vector<int32_t> bias;
  std::vector<float> float_bias;  // This is empty unless the bias is f32.
  int32_t output_type;
  bool requantizes;
  float output_scale;
  int32_t output_zero;
  int32_t output_min;
  int32_t output_max;

  double multiplier(int64_t channel) const {
    return double{input_scale} * weight_scale[channel] / output_scale;
  }
  std::span<const int16_t> filter(int64_t channel) const {
    return std::span(weights).subspan(channel * layer.depth(), layer.depth());
  }

  // Returns the sum of the products and the int32 bias.
  int32_t accumulate(std::span<const int16_t> patch, int64_t channel) const;
  // Returns the rounded result in output steps, before the zero point is added.
  double scale(int32_t accumulator, int64_t channel) const;
  // Adds the zero point and clamps.
  double finish(double scaled) const;
  double result(int32_t accumulator, int64_t channel) const {
    return finish(scale(accumulator, channel));
  }
};

// Calls `visit(row, channel, patch)` for every output.
template <class Visit>
void for_each_output(const Operands& operands, const Visit& visit) {
  const auto padding = [&](int64_t) { return static_cast<int16_t>(operands.padding); };
  for_each_patch(operands.layer, operands.input, padding, visit);
}

double round_as(qc_rounding model, int32_t accumulator, double multiplier);

void run_scalar(const qc_problem& problem, qc_rounding model);
Kernel scalar_kernel(std::string name, qc_rounding model);

}  // namespace quantcheck::kernels
