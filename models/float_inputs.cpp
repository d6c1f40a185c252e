// Draws a float input for a model's layer.
//
// The quantizer gives one step to each run of the input: a tensor, a row or a block. Every value
// drawn here is a whole number of steps, and each run holds the extremes that make the quantizer
// choose exactly that step. Quantizing is then exact, so one wrong code shows in the output.
#include <algorithm>
#include <cmath>

#include "models/inputs.h"
#include "models/worst_case.h"
#include "oracle/formats/quantizer.h"

namespace quantcheck {
namespace {

// Returns a power of two for the step, chosen so that the bias hides no sum, few sums pass a clamp,
// and f16 holds every sum.
double input_step(const Case& test, double density) {
  const Tensor& w = test.weights;
  const int64_t channels = test.output_channels();
  double energy = 0;
  std::vector<double> sizes(channels);
  w.for_each_run([&](size_t index, size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      const double weight = double{w.scale[index]} * (w.data[i] - w.zero_point[index]) +
                            (w.offset.empty() ? 0 : w.offset[index]);
      energy += weight * weight;
      sizes[i / (w.data.size() / channels)] += std::abs(weight);
    }
  });
  if (energy == 0) return 1;
  const double typical_sum = 80 * std::sqrt(energy * density / static_cast<double>(channels));
  double wanted = typical_sum / 64;
  for (int64_t c = 0; test.bias && c < channels; ++c)
    wanted = std::max(wanted, std::abs(test.bias->data[c]));
  if (test.output.max) wanted = std::max(1.0 * test.output.upper_clamp(), 1.0) / 2;
  double step = std::clamp(wanted / typical_sum, 0x1p-40, 0x1p40);
  if (test.input().dtype == DType::f16 || test.output.dtype == DType::f16 ||
      is_half(info_of(test.quantizer).step_type))
    step = std::max(std::min({step, 1.0, 0x1p14 / (512 * std::ranges::max(sizes))}), 0x1p-23);
  return std::exp2(std::floor(std::log2(step)));
}

}  // namespace

void draw_float_inputs(Random& random, Case& test) {
  Tensor& input = test.input();
  input.data.assign(element_count(input.shape), 0);
  // The oracle's error bound grows with the number of nonzero terms, so a deep layer gets about
  // 256.
  const int64_t depth = element_count(test.weights.shape) / test.output_channels();
  const double density = std::min(256 / static_cast<double>(depth), 1.0);
  const double step = input_step(test, density);
  const std::vector<int64_t> saturating =
      prove_saturation(test).value_or(SaturationProof{}).elements;
  const QuantizerInfo& info = info_of(test.quantizer);
  for (const QuantizerRun& run : quantizer_runs(test, input)) {
    const size_t length = run.end - run.begin;
    std::vector<size_t> highest_places;
    for (const size_t place : saturating) {
      if (place >= run.begin && place < run.end) highest_places.push_back(place);
    }
    // Some runs have no negative value, as after a ReLU.
    const bool has_both_signs = highest_places.empty() && length > 1 && random.chance(0.7);
    const int64_t low =
        info.is_symmetric ? -info.steps : (has_both_signs ? -random.between(1, info.steps - 1) : 0);
    const int64_t high = info.is_symmetric ? info.steps : low + info.steps;
    // Each run has a step of its own, so that a kernel that uses another run's step is caught.
    const double own = step * random.pick({1.0, 0.5, 2.0});
    const auto set = [&](size_t i, int64_t steps) {
      input.set_value(i, own * static_cast<double>(steps));
    };
    for (size_t i = run.begin; i < run.end; ++i) {
      if (random.chance(density)) set(i, random.between(low, high));
    }
    const size_t first = random.below(length);
    if (highest_places.empty()) highest_places = {run.begin + first};
    for (const size_t place : highest_places) set(place, high);
    if (has_both_signs && !info.is_symmetric)
      set(run.begin + (first + 1 + random.below(length - 1)) % length, low);
  }
}

}  // namespace quantcheck
