// Uniform inputs would clamp most outputs of a real layer, and a clamped output tests nothing. So
// the inputs are drawn in two stages. First, each input channel gets a mean that puts the outputs
// in the middle of their range, and noise that spreads them over it. Then the inputs of each output
// that is still clamped are moved until it is not.
#include "models/inputs.h"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>

#include "generators/values/fill.h"
#include "models/worst_case.h"
#include "oracle/judge.h"
#include "oracle/operator.h"

namespace quantcheck {
namespace {

// Describes how one group of a layer responds to an image whose pixels are all alike. The unit is
// half of the output's range.
struct Response {
  std::vector<double> offsets;  // Each output lies this far from the middle of the range.
  std::vector<double> gains;    // One step of an input adds this much to an output.
  std::vector<double> noise;    // Each output deviates this much if the inputs deviate by one step.
};

Response response_of(const Case& test, const std::vector<Scaling>& scalings, int64_t group) {
  const Geometry g = geometry_of(test);
  const Output& output = test.output;
  const double half = std::max((output.upper_clamp() - output.lower_clamp()) / 2.0, 1.0);
  double share = 1;  // This share of the taps meets an input.
  for (const Axis& axis : g.used_axes()) share /= g.op == Op::conv_transpose ? axis.stride : 1;
  Response response{{}, std::vector<double>(g.group_inputs * g.group_outputs), {}};
  for (int64_t o = 0; o < g.group_outputs; ++o) {
    const int64_t channel = group * g.group_outputs + o;
    const Scaling& scaling = scalings[channel];
    const double gain = scaling.unit / *output.scale / half;
    const int32_t zero = test.weights.zero_point[test.parameter_index(channel)];
    double energy = 0;
    for (int64_t k = 0; k < g.depth(); ++k) {
      const double weight = test.weights.data[channel * g.depth() + k] - zero;
      response.gains[k % g.group_inputs * g.group_outputs + o] += weight * gain * share;
      energy += weight * weight;
    }
    response.noise.push_back(std::sqrt(energy * share) * gain);
    response.offsets.push_back(bias_units(scaling) * gain +
                               (output.zero_point - output.lower_clamp()) / half - 1);
  }
  return response;
}

double deviation_for(std::vector<double> noise, DType type) {
  const auto upper_quartile = noise.begin() + std::ssize(noise) * 3 / 4;
  std::ranges::nth_element(noise, upper_quartile);
  return std::clamp(0.35 / *upper_quartile, 0.05, std::ldexp(60, bits_of(type) - 8));
}

// Finds the means by coordinate descent in whole steps. Outputs that are out of reach get little
// weight.
std::vector<double> means_for(Response response, Interval allowed) {
  const size_t outputs = response.offsets.size();
  std::vector<double> means(response.gains.size() / outputs);
  const size_t sweeps = std::clamp<size_t>(20'000'000 / response.gains.size(), 2, 24);
  for (size_t sweep = 0; sweep < sweeps; ++sweep) {
    for (size_t i = 0; i < means.size(); ++i) {
      const double* gains = &response.gains[i * outputs];
      double slope = 0;
      double curvature = 0;
      for (size_t o = 0; o < outputs; ++o) {
        const double offset = response.offsets[o];
        const double weight = gains[o] / (1 + offset * offset);
        slope += weight * offset;
        curvature += weight * gains[o];
      }
      const double wanted = curvature > 0 ? std::round(means[i] - slope / curvature) : means[i];
      const double mean = std::clamp(wanted, allowed.low, allowed.high);
      for (size_t o = 0; o < outputs; ++o) response.offsets[o] += (mean - means[i]) * gains[o];
      means[i] = mean;
    }
  }
  return means;
}

// Moves the inputs of each clamped output along that output's weights, and keeps them within the
// input's range. This is Kaczmarz's method. Values count from their zero points.
class Nudger {
 public:
  Nudger(const Case& test, const std::vector<Scaling>& scalings)
      : g_(geometry_of(test)), patches_(g_), patch_(g_.depth()), in_image_(g_.depth()) {
    const Tensor& input = test.input();
    const Output& output = test.output;
    low_ = static_cast<float>(lowest(input.dtype) - input.zero_point[0]);
    high_ = static_cast<float>(highest(input.dtype) - input.zero_point[0]);
    for (const int32_t value : input.data)
      x_.push_back(static_cast<float>(value - input.zero_point[0]));
    for (int64_t c = 0; c < g_.output_channels(); ++c) {
      Interval reach{0, 0};
      double energy = 0;
      for (int64_t k = 0; k < g_.depth(); ++k) {
        const auto w = static_cast<float>(test.weights.data[c * g_.depth() + k] -
                                          test.weights.zero_point[test.parameter_index(c)]);
        weights_.push_back(w);
        reach = {reach.low + std::min(w * low_, w * high_),
                 reach.high + std::max(w * low_, w * high_)};
        energy += w * w;
      }
      const double step = *output.scale / scalings[c].unit;
      const double bias = bias_units(scalings[c]);
      Interval sums{(output.lower_clamp() - output.zero_point) * step - bias,
                    (output.upper_clamp() - output.zero_point) * step - bias};
      // The margin leaves room for rounding the inputs to whole codes.
      const double margin = std::min(step + std::sqrt(energy) / 2, (sums.high - sums.low) / 4);
      sums = {sums.low + margin, sums.high - margin};
      const bool is_dead = reach.high < sums.low || reach.low > sums.high;
      wanted_.push_back(is_dead ? reach : sums);
    }
  }

  // Returns the share of the outputs that had to be moved.
  double sweep(Random& random) {
    int64_t moved = 0;
    for (int64_t row = 0; row < g_.rows(); ++row) {
      places_.clear();
      for (const int64_t pixel : patches_.sources(row)) {
        for (int64_t c = 0; c < g_.group_inputs; ++c)
          places_.push_back(pixel < 0 ? -1 : pixel * g_.input_channels() + c);
      }
      for (int64_t k = 0; k < patch_.size(); ++k) in_image_[k] = places_[k] < 0 ? 0 : 1;
      for (int64_t group = 0; group < g_.groups; ++group) {
        float* x = &x_[group * g_.group_inputs];
        for (int64_t k = 0; k < patch_.size(); ++k) patch_[k] = places_[k] < 0 ? 0 : x[places_[k]];
        for (int64_t o = 0; o < g_.group_outputs; ++o)
          moved += nudge(random, group * g_.group_outputs + o) ? 1 : 0;
        for (int64_t k = 0; k < patch_.size(); ++k) {
          if (places_[k] >= 0) x[places_[k]] = patch_[k];
        }
      }
    }
    return static_cast<double>(moved) /
           static_cast<double>(std::max<int64_t>(g_.rows(), 1) * g_.output_channels());
  }

  void store(Tensor& input) const {
    for (size_t i = 0; i < x_.size(); ++i)
      input.data[i] = static_cast<int32_t>(std::lround(x_[i])) + input.zero_point[0];
  }

 private:
  bool nudge(Random& random, int64_t channel) {
    const Eigen::Map<const Eigen::ArrayXf> w(&weights_[channel * g_.depth()], g_.depth());
    const double sum = (patch_ * w).sum();
    const auto [least, most] = wanted_[channel];
    if (sum >= least && sum <= most) return false;
    const double inward = random.uniform(0.02, 0.12) * (most - least);
    const double change = (sum < least ? least + inward : most - inward) - sum;
    const auto moved_by = [&](double step) {
      return (patch_ + w * in_image_ * static_cast<float>(step)).max(low_).min(high_);
    };
    // An input that is at the end of its range cannot move, so the others have to move further.
    const auto can_move = (moved_by(std::copysign(1.0, change)) - patch_).abs().min(1.0F);
    const double energy = (can_move * w.square()).sum();
    if (energy > 0) patch_ = moved_by(change / energy);
    return true;
  }

  Geometry g_;
  Patches patches_;
  float low_;
  float high_;
  std::vector<float> x_;
  std::vector<float> weights_;
  std::vector<Interval> wanted_;  // These are the sums of each channel that are not clamped.
  Eigen::ArrayXf patch_;
  Eigen::ArrayXf in_image_;  // This is 0 for an element of the patch that is padding, and else 1.
  // These index the patch's elements in group 0, and are -1 for padding.
  std::vector<int64_t> places_;
};

void draw_uniformly(Random& random, Tensor& input, Interval stored) {
  const auto limit = [&](double value) {
    return static_cast<int64_t>(
        std::clamp<double>(value, lowest(input.dtype), highest(input.dtype)));
  };
  const int64_t low = limit(std::ceil(stored.low));
  const int64_t high = std::max(low, limit(std::floor(stored.high)));
  for (int32_t& value : input.data) value = static_cast<int32_t>(random.between(low, high));
}

// Draws uniform inputs, and narrows them toward their zero points while many outputs are clamped.
// An input that has data is a constant of the model.
void draw_further_inputs(Random& random, Case& test) {
  const Output& output = test.output;
  std::vector<Tensor*> drawn;
  for (Tensor& input : test.inputs) {
    if (!input.data.empty()) continue;
    input.data.resize(element_count(input.shape));
    if (!is_float(input.dtype)) drawn.push_back(&input);
    for (size_t i = 0; is_float(input.dtype) && i < input.data.size(); ++i) {
      const double code = random.uniform(output.lower_clamp() - 2, output.upper_clamp() + 2);
      input.set_value(i, (code - output.zero_point) * output.scale.value_or(1));
    }
  }
  for (const double part : {1.0, 0.5, 0.2, 0.05}) {
    for (Tensor* input : drawn) {
      const double zero = input->zero_point[0];
      draw_uniformly(random, *input,
                     {zero + part * (lowest(input->dtype) - zero),
                      zero + part * (highest(input->dtype) - zero)});
    }
    // Half of a ReLU's outputs lie on its clamp.
    const Reference reference = reference_of(test);
    const Values any(reference.size(), output.zero_point);
    if (static_cast<double>(judge(test, reference, any, {}).clamped) <=
        0.6 * static_cast<double>(any.size()))
      return;
  }
}

}  // namespace

void draw_layer_inputs(Random& random, Case& test) {
  if (is_further_operator(test.op)) return draw_further_inputs(random, test);
  if (is_float(test.input().dtype)) return draw_float_inputs(random, test);
  if (test.input().has_block_scales()) return draw_quantized_rows(random, test);
  const Output& output = test.output;
  for (Tensor& input : test.inputs) {
    input.data.resize(element_count(input.shape));
    const auto stored = [&](double clamp) {
      return (clamp - output.zero_point) * *output.scale / input.scale[0] + input.zero_point[0];
    };
    if (is_concat(test)) {
      draw_uniformly(random, input, {stored(output.lower_clamp()), stored(output.upper_clamp())});
    } else if (!is_quantized(output.dtype)) {
      draw_uniformly(random, input, {INT16_MIN, INT16_MAX});
    }
  }
  if (is_concat(test) || !is_quantized(output.dtype)) return;

  Tensor& input = test.input();
  const int32_t zero = input.zero_point[0];
  const std::vector<Scaling> scalings = scalings_of(test, input);
  std::vector<double> means;
  std::vector<double> deviations;
  for (int64_t group = 0; group < test.groups; ++group) {
    Response response = response_of(test, scalings, group);
    const double deviation = deviation_for(response.noise, input.dtype);
    const double margin = std::round(deviation);
    for (const double mean :
         means_for(std::move(response),
                   {lowest(input.dtype) + margin - zero, highest(input.dtype) - margin - zero})) {
      means.push_back(zero + mean);
      deviations.push_back(deviation);
    }
  }
  for (size_t i = 0; i < input.data.size(); ++i) {
    const double deviation = deviations[i % means.size()];
    // A deviation of under one step is drawn as an occasional whole step.
    const double noise = deviation >= 1
                             ? random.uniform(-1, 1) * std::numbers::sqrt3 * deviation
                             : (random.chance(deviation * deviation) ? random.sign() : 0);
    input.data[i] = saturate(input.dtype, std::llround(means[i % means.size()] + noise));
  }

  // A very large layer skips the second stage, which would take long. It has enough unclamped
  // outputs without it.
  const double sweeps = std::min(3e8 / work_of(test), 12.0);
  if (sweeps < 1) return;
  Nudger nudger(test, scalings);
  for (int done = 1; nudger.sweep(random) > 0.08 && done < sweeps; ++done) {
  }
  nudger.store(input);
}

}  // namespace quantcheck
