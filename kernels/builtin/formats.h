// A portable kernel for every number format. It works in small steps, which the planted bugs
// replace.
#pragma once

#include <cmath>
#include <limits>

#include "kernels/adapter.h"
#include "kernels/layer.h"

namespace quantcheck::kernels {

// Rounds a float to QC_F16 or QC_BF16.
inline float through_half(int32_t dtype, float value) {
  return qc_half_to_float(dtype, qc_float_to_half(dtype, value));
}

// Each order is a correct way to add up the same terms, and each rounds differently.
enum class Order : uint8_t {
  // This order sums real inputs times real weights, from first to last.
  forward,
  // This order sums from last to first, with the weights rounded to the type of a 16-bit input.
  backward,
  // This order multiplies codes within a block, and then applies the block's scales.
  by_block,
  // This order keeps separate float sums for the codes, each zero point's term and the offsets.
  apart
};

// Activations are an input after its quantizer, so that real = step * (code - zero). A run is a
// stretch of values that share a step and a zero. Without a quantizer, the codes are the input's
// own values.
struct Activations {
  std::vector<float> codes;  // The channels come last.
  std::vector<float> steps;  // Each run has one step and one zero.
  std::vector<float> zeros;
  // The codes form rows of `row` elements, and each row is cut into runs of `run`.
  int64_t row = 1;
  int64_t run = 1;

  size_t run_at(int64_t index) const {
    return index / row * ((row + run - 1) / run) + index % row / run;
  }
};

// Quantizing says how a run of floats becomes codes.
struct Quantizing {
  float (*round)(float) = [](float value) { return std::rint(value); };
  bool holds_zero = true;                                // The range is widened to include 0.
  float least_step = std::numeric_limits<float>::min();  // A smaller step becomes 1.
  // If this is set and true, the code at this place in a run wraps around and is not clamped.
  bool (*wraps)(size_t place, size_t length) = nullptr;
};

struct FloatSum {
  float real;
  int64_t channel;
  std::span<const float> patch;  // The patch holds the input's codes.
  float step;                    // This is the step of the patch's first run.
};

// WideOperands holds one call's operands unpacked, with parameters for each block of each output
// channel.
struct WideOperands {
  explicit WideOperands(const qc_problem& given, const Quantizing& how = {});

  const qc_problem& problem;
  Layer layer;
  int64_t block;  // Weights without blocks count as one block of the whole depth.
  int64_t blocks;
  Activations input;
  std::vector<int16_t> weights;
  std::vector<float> table;  // This is empty unless the weights are looked up.
  std::vector<float> scale;
  std::vector<int32_t> zero;
  std::vector<float> offset;
  std::vector<double> bias;

  // Writes every output. An integer sum with its bias passes through `narrow`, and a float one
  // through `finish`.
  void run(Order order, const std::function<int64_t(int64_t)>& narrow = {},
           const std::function<float(const FloatSum&)>& finish = {}) const;
};

// The first of these has integer codes of 2, 4 and 8 bits, with one scale for the input. The second
// has every encoding, with the input that it names or a float one. The last has everything.
qc_formats plain_formats();
qc_formats encoded_formats();
qc_formats all_formats();

Kernel formats_kernel(std::string name, Order order, const qc_formats& formats);

}  // namespace quantcheck::kernels
