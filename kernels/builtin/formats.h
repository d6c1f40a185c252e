// A portable kernel for every number format, in small steps that the planted faults replace.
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

// Right ways to add up the same terms. Each loses other bits.
enum class Order : uint8_t {
  forward,   // Of real inputs times real weights.
  backward,  // The same, with the weights rounded to the type of a 16-bit input.
  by_block,  // Codes times codes within a block, and then its scales.
  apart      // Codes, each zero point's term and the offsets in float sums of their own.
};

// A float input after its quantizer: real = step * (code - zero). Without one, a code is the float.
struct Activations {
  std::vector<float> codes;  // Channels last.
  std::vector<float> steps;  // One for each run.
  std::vector<float> zeros;
  int64_t row = 1;  // Elements that are cut into runs, and the length of those.
  int64_t run = 1;

  size_t run_at(int64_t index) const {
    return index / row * ((row + run - 1) / run) + index % row / run;
  }
};

// How a run of floats becomes codes.
struct Quantizing {
  float (*round)(float) = [](float value) { return std::rint(value); };
  bool holds_zero = true;                                // The range is widened to 0.
  float least_step = std::numeric_limits<float>::min();  // A smaller one becomes 1.
};

struct FloatSum {
  float real;
  int64_t channel;
  std::span<const float> patch;  // Codes.
  float step;                    // Of its first run.
};

// One call's operands, unpacked, with parameters for each block of each output channel.
struct WideOperands {
  explicit WideOperands(const qc_problem& given, const Quantizing& how = {});

  const qc_problem& problem;
  Layer layer;
  int64_t block;  // The depth, for weights without blocks.
  int64_t blocks;
  Activations input;
  std::vector<int16_t> weights;
  std::vector<float> scale;
  std::vector<int32_t> zero;
  std::vector<float> offset;
  std::vector<double> bias;

  bool has_float_sums() const;
  // Writes every output. An integer sum with its bias passes through `narrow`, and a float one
  // through `finish`.
  void run(Order order, const std::function<int64_t(int64_t)>& narrow = {},
           const std::function<float(const FloatSum&)>& finish = {}) const;
};

Kernel formats_kernel(std::string name, Order order);

}  // namespace quantcheck::kernels
