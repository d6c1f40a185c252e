#include "generators/values/fill.h"

#include <algorithm>

#include "generators/edits/setters.h"
#include "generators/generator.h"
#include "generators/values/float_values.h"
#include "generators/values/overflow.h"
#include "oracle/formats/parameters.h"
#include "oracle/operators/form.h"

namespace quantcheck {
namespace {

double largest_sum(const Reference& reference) {
  double largest = 0;
  const Reference ends = extremes_of(reference);
  for (const double sum : ends.sums) largest = std::max(largest, std::abs(sum));
  return largest;
}

// Returns the largest bias, in accumulator units, with which every call's accumulators still fit.
double bias_headroom(const Case& test, const std::vector<Reference>& references) {
  const double most = std::ldexp(1, accumulator_bits(test) - 1) - 1;
  double headroom = most;
  for (const Reference& reference : references) {
    double room = most - largest_sum(reference);
    if (test.has_bias(DType::f32)) {
      // A float bias is worth a different number of units in each call, and float32 may round it
      // upward.
      room *= reference.scalings[0].unit / references.back().scalings[0].unit * (1 - 0x1p-18);
    }
    headroom = std::min(headroom, room);
  }
  return std::floor(headroom);
}

enum class BiasStyle : uint8_t { zero, small, proportional, cancelling, large, one_large };

BiasStyle draw_bias_style(Random& random) {
  using enum BiasStyle;
  return random.weighted<BiasStyle>(
      {{4, zero}, {16, small}, {46, proportional}, {20, cancelling}, {9, large}, {5, one_large}});
}

void draw_bias(Random& random, BiasStyle style, const std::vector<Reference>& references,
               const Case& test, Bias& bias) {
  const Reference& reference = references.back();
  const size_t channels = reference.scalings.size();
  const size_t row = reference.size() == 0 ? 0 : random.below(reference.size() / channels);
  const size_t outlier = random.below(channels);
  const double spread = std::max(largest_sum(reference) / 2, 8.0);
  const double bits = test.has_64_bit_sums() ? 40 : 31;
  const double large = std::exp2(random.chance(0.4) ? bits : random.uniform(15, bits));
  const double headroom = bias_headroom(test, references);
  const bool whole_units = !is_float(bias.dtype) || random.chance(0.3);
  bias.data.resize(channels);
  for (size_t c = 0; c < channels; ++c) {
    double units = random.uniform(-1, 1);
    if (style == BiasStyle::large || (style == BiasStyle::one_large && c == outlier)) {
      units = std::copysign(large * random.uniform(0.5, 1.05), units);
    } else if (style == BiasStyle::cancelling && reference.size() > 0) {
      units = 20 * units - reference.sums[row * channels + c];
    } else if (style == BiasStyle::zero) {
      units = 0;
    } else {
      units *= style == BiasStyle::small ? 8 : spread;
    }
    units = std::clamp(whole_units ? std::round(units) : units, -headroom, headroom);
    // Adding zero turns -0.0 into 0.0.
    bias.data[c] =
        (!is_float(bias.dtype) ? units : static_cast<float>(units * reference.scalings[c].unit)) +
        0.0;
  }
}

// Returns the range of a few random outputs, which leaves some of the others beyond the clamps.
Interval sampled_range(Random& random, const Reference& reference, int samples) {
  Interval range{0, 0};
  for (int i = 0; i < samples && reference.size() > 0; ++i)
    range.include(reference.real(random.below(reference.size())));
  return range;
}

// Returns the least scale that keeps the range off the clamps. A side with little room beyond the
// zero point is ignored.
double scale_around(Interval range, const Output& output) {
  const double below = output.zero_point - lowest(output.dtype);
  const double above = highest(output.dtype) - output.zero_point;
  const double scale =
      std::max(below < 16 ? 0 : -range.low / below, above < 16 ? 0 : range.high / above);
  return scale > 0 ? scale : (range.high - range.low) / (below + above);
}

double power_of_two_above(double value) { return std::exp2(std::ceil(std::log2(value))); }

void draw_output(Random& random, const Reference& reference, Case& test) {
  const Output& output = test.output;
  const Interval all = real_range(reference);
  const bool plain =
      is_8_bit(output.dtype) && !output.min && !output.max && test.earlier_calls.empty();
  const bool symmetric = test.tolerance == Tolerance::symmetric;
  const bool free_zero_point = output.zero_point != 0 && output.zero_point != middle(output.dtype);
  const double unit = random.element(reference.scalings).unit;
  const bool narrow = (all.high - all.low) / unit < 1500;
  // Scaling up such large sums can overflow.
  const bool vast = (all.high - all.low) / unit > 0x1p24;
  const bool exact = is_power_of_two(unit);
  test.tolerance = Tolerance::steps;
  // Fitting the output to a nearly empty range would need a multiplier that no kernel is meant to
  // take.
  if (plain && all.high - all.low > unit &&
      (symmetric || (free_zero_point && random.chance(narrow || vast ? 0.15 : 0.4)))) {
    return fit_output(test, reference, symmetric);
  }

  enum class Style : uint8_t { whole, sampled, tight, units, ties, tiny, huge, past_int32 };
  const Style style = random.weighted<Style>({{narrow ? 12 : 45, Style::whole},
                                              {narrow ? 4 : 14, Style::sampled},
                                              {narrow ? 8 : 16, Style::tight},
                                              {narrow ? 30 : (vast ? 14 : 4), Style::units},
                                              {narrow ? (exact ? 70 : 12) : 2, Style::ties},
                                              {2, Style::tiny},
                                              {4, Style::huge},
                                              {vast ? 70 : 0, Style::past_int32}});
  const Interval range = style == Style::sampled ? sampled_range(random, reference, 3) : all;
  int32_t zero_point = output.zero_point;
  if (free_zero_point && random.chance(0.5)) {
    zero_point = choose_parameters(range, output.dtype).zero_point;
  }
  double scale = scale_around(range, {output.dtype, {}, zero_point, {}, {}});
  if (style == Style::tight) scale /= random.uniform(1.1, 3);
  scale = std::max(scale, unit / 64);
  if (exact && random.chance(0.6)) scale = power_of_two_above(scale);
  if (style == Style::units) scale = unit * (random.chance(0.4) ? 1 : random.uniform(0.4, 1.6));
  if (style == Style::ties) scale = unit * random.pick({2.0, 2.0, 2.0, 4.0, 4.0, 8.0, 16.0});
  if (style == Style::tiny) scale = unit * std::exp2(std::round(random.uniform(14, 31.9)));
  if (style == Style::huge)
    scale = unit / std::exp2(random.chance(0.3) ? 8 : random.uniform(1, 14));
  if (style == Style::past_int32)
    scale = std::max(-all.low, all.high) / std::exp2(random.uniform(30.5, 33));
  set_output_parameters(test, {to_scale(scale), zero_point});
}

// An activation's upper bound is a real number, so it clamps only at some output scales. Scaling
// the input, the bias and the output by one power of two brings the bound into range, and keeps
// every multiplier.
void bring_bound_into_range(Random& random, Case& test) {
  const Form::Activation activation = form_of(test).activation;
  if (activation != Form::Activation::relu6 && activation != Form::Activation::relu_n1_to_1) return;
  const Output& output = test.output;
  const double bound = activation == Form::Activation::relu6 ? 6 : 1;
  const double steps =
      std::max(highest(output.dtype) - output.zero_point, 32) * random.uniform(0.5, 1);
  const double scale = output.scale.value_or(1);
  const double factor = power_of_two_above(bound / steps / scale);
  for_each_input(test, [&](Tensor& input) { input.scale = {to_scale(input.scale[0] * factor)}; });
  if (test.has_bias(DType::f32)) {
    for (double& value : test.bias->data) value = static_cast<float>(value * factor);
  }
  set_output_parameters(test, {to_scale(scale * factor), output.zero_point});
}

// True if the case has many outputs and nearly all are clamped. Such a case costs too much for what
// it tests.
bool is_wasted(Random& random, const Reference& reference, const Output& output) {
  if (reference.size() < 500) return false;
  int clamped = 0;
  for (int i = 0; i < 12; ++i) {
    const double value = reference.quantized(random.below(reference.size()), output);
    clamped += value <= output.lower_clamp() || value >= output.upper_clamp() ? 1 : 0;
  }
  return clamped >= 10;
}

// Halves the inputs until every sum fits int32. With an s16 input, a few hundred products are
// enough to overflow it.
void fit_sums_to_int32(Case& test, std::vector<Reference>& references) {
  while (std::ranges::any_of(references,
                             [](const Reference& r) { return largest_sum(r) > 0x1.ep30; })) {
    for_each_input(test, [](Tensor& input) {
      for (int32_t& code : input.data)
        code = input.zero_point[0] + (code - input.zero_point[0]) / 2;
    });
    references = references_of(test);
  }
}

// Returns false if the case is_wasted(). If the sums had to be computed, they are left in
// `references`.
bool try_bias_and_output(Random& random, Case& test, std::vector<Reference>& references) {
  const bool quantized = is_quantized(test.output.dtype);
  if (!test.bias && !quantized) return true;
  references = references_of(test);
  if (test.input().dtype == DType::s16 && !test.has_64_bit_sums())
    fit_sums_to_int32(test, references);
  if (test.bias) {
    draw_bias(random, draw_bias_style(random), references, test, *test.bias);
    references.back().scalings = scalings_of(test, test.input());
  }
  if (!quantized) return true;
  draw_output(random, references.back(), test);
  bring_bound_into_range(random, test);
  references.back().scalings = scalings_of(test, test.input());
  return !is_wasted(random, references.back(), test.output);
}

}  // namespace

std::vector<Reference> fill_layer_and_sum(Random& random, const Contract& contract, Case& test) {
  std::vector<Reference> references;
  if (test.has_float_sums()) {
    draw_float_values(random, test);
    conform_drawn_weights(random, test, contract);
    return references;
  }
  const Tolerance tolerance = test.tolerance;
  for (int attempt = 0; attempt < 2; ++attempt) {
    test.tolerance = tolerance;
    if (test.bias) test.bias->data.assign(test.output_channels(), 0);
    draw_values(random, draw_theme(random, test), test);
    conform_drawn_weights(random, test, contract);
    if (try_bias_and_output(random, test, references)) break;
  }
  for (size_t call = 0; call < references.size(); ++call)
    references[call].scalings = scalings_of(test, test.input_of(call));
  return references;
}

void fit_output(Case& test, const Reference& reference, bool symmetric) {
  const auto choose = symmetric ? choose_symmetric_parameters : choose_parameters;
  set_output_parameters(test, choose(real_range(reference), test.output.dtype));
  test.tolerance = symmetric ? Tolerance::symmetric : Tolerance::fitted;
}

void refit_output_plainly(Case& test) {
  test.tolerance = Tolerance::steps;
  if (!is_quantized(test.output.dtype)) return;
  const Reference reference = reference_of(test);
  const Interval range = real_range(reference);
  Output output = test.output;
  if ((range.low < 0 && output.zero_point < lowest(output.dtype) + 16) ||
      (range.high > 0 && output.zero_point > highest(output.dtype) - 16)) {
    output.zero_point = middle(output.dtype);
  }
  // Without weights, a result may be a small part of a unit.
  const bool has_fractions = !test.has_weights() && range.low < range.high;
  const double scale =
      std::max(scale_around(range, output), has_fractions ? 0 : reference.scalings[0].unit);
  set_output_parameters(test, {to_scale(power_of_two_above(scale)), output.zero_point});
}

void draw_bias_and_output(Random& random, Case& test) {
  if (test.has_float_sums()) return;
  std::vector<Reference> references;
  try_bias_and_output(random, test, references);
}

void fill(Random& random, const Contract& contract, Case& test) {
  generator_of(test.op).fill(random, contract, test);
}

void fill_densely(Random& random, const Contract& contract, Case& test) {
  if (!test.has_weights()) return fill(random, contract, test);
  if (test.has_float_sums()) {
    draw_float_values(random, test, /*is_dense=*/true);
    conform_drawn_weights(random, test, contract);
    return;
  }
  if (test.bias) test.bias->data.assign(test.output_channels(), 0);
  draw_values(random, Theme::full, test);
  conform_drawn_weights(random, test, contract);
  std::vector<Reference> references = references_of(test);
  if (!test.has_64_bit_sums()) fit_sums_to_int32(test, references);
  if (test.bias) draw_bias(random, BiasStyle::proportional, references, test, *test.bias);
  refit_output_plainly(test);
}

std::vector<Reference> fill_and_solve(Random& random, const Contract& contract, Case& test) {
  std::vector<Reference> references = generator_of(test.op).fill(random, contract, test);
  return references.empty() ? references_of(test) : references;
}

}  // namespace quantcheck
