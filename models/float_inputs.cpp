// Draws the input of a model's layer that has float sums.
//
// The quantizer gives one step to each run of the input: a tensor, a row or a block. In most rows,
// every value of a run is 0 or the run's one extreme. Any quantizer is exact on those, so one wrong
// code shows in the output. Each third row has whole steps of both signs instead, which tests more
// of the quantizer.
#include <algorithm>
#include <cmath>

#include "generators/values/scales.h"
#include "models/inputs.h"
#include "models/worst_case.h"
#include "oracle/formats/float_range.h"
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
      const double weight = w.real(i, index);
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
      keeps_f16_block_sums(test) || test.input().scale_type == DType::f16 || test.sums == Sums::f16)
    step = std::max(std::min({step, 1.0, 0x1p14 / (512 * std::ranges::max(sizes))}), 0x1p-23);
  return std::exp2(std::floor(std::log2(step)));
}

// The oracle's error bound grows with the number of nonzero terms, so a deep layer gets only some.
double density_for(const Case& test) {
  const int64_t depth = element_count(test.weights.shape) / test.output_channels();
  return std::min((test.sums == Sums::f16 ? kMostF16Terms : 256.0) / static_cast<double>(depth),
                  1.0);
}

}  // namespace

void draw_quantized_rows(Random& random, Case& test) {
  Tensor& input = test.input();
  const double density = density_for(test);
  const double reach = has_table(input.dtype) ? largest_value(input.dtype) : INT8_MAX;
  const double step = input_step(test, density) * table_factor(input.dtype);
  input.data.resize(element_count(input.shape));
  input.for_each_run([&](size_t index, size_t begin, size_t end) {
    input.scale[index] = static_cast<float>(step * random.pick({1.0, 0.5, 2.0}));
    input.scale[index] *= static_cast<float>(draw_input_sign(random, input));
    for (size_t i = begin; i < end; ++i)
      input.set_value(i, input.zero_point[index] +
                             (random.chance(density) ? random.uniform(-reach, reach) : 0));
  });
}

void draw_float_inputs(Random& random, Case& test) {
  Tensor& input = test.input();
  input.data.assign(element_count(input.shape), 0);
  const double density = density_for(test);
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
    const size_t row = run.begin / (input.data.size() / input.shape.front());
    const bool is_level = test.quantizer != Quantizer::none && (row % 3 != 2 || length == 1);
    const bool is_negative = is_level && highest_places.empty() && random.chance(0.4);
    const bool has_both_signs = !is_level && highest_places.empty() && length > 1;
    const int64_t low =
        info.is_symmetric ? -info.steps : (has_both_signs ? -random.between(1, info.steps - 1) : 0);
    const int64_t high = info.is_symmetric ? info.steps : low + info.steps;
    // Each run has a step of its own, so that a kernel that uses another run's step is caught.
    const double own = step * random.pick({1.0, 0.5, 2.0}) * (is_negative ? -1 : 1);
    const auto set = [&](size_t i, int64_t steps) {
      input.set_value(i, own * static_cast<double>(steps));
    };
    for (size_t i = run.begin; i < run.end; ++i) {
      if (random.chance(is_level ? std::min(density, 0.6) : density))
        set(i, is_level ? high : random.between(low, high));
    }
    const size_t first = random.below(length);
    if (highest_places.empty()) highest_places = {run.begin + first};
    for (const size_t place : highest_places) set(place, high);
    if (has_both_signs && !info.is_symmetric)
      set(run.begin + (first + 1 + random.below(length - 1)) % length, low);
  }
}

}  // namespace quantcheck
