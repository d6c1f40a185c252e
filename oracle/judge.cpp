#include "oracle/judge.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <limits>

#include "oracle/tolerance.h"

namespace quantcheck {
namespace {

// Eight float32 roundings, each of a relative 2^-24.
constexpr double kFloatError = 0x1p-21;

bool follows_model(const Case& test, const Output& output, Rounding rounding) {
  return rounding != Rounding::unspecified && output.scale && !test.is_concat() &&
         !test.has_bias(DType::f32);
}

// What float32 arithmetic can lose, in steps: it is relative to the terms and not to their sum.
double float_error(const Case& test, const Output& output, const Reference& reference, size_t i) {
  if (output.is_accumulator()) return 0;
  const Scaling& scaling = reference.scaling(i);
  double terms = std::abs(reference.sums[i]) + std::abs(scaling.integer_bias);
  if (test.is_concat()) {
    const int32_t zero_point = test.inputs[reference.scaling_index[i]].zero_point[0];
    if (scaling.unit == output.scale.value_or(0) && zero_point == output.zero_point) return 0;
    terms = std::abs(reference.sums[i] + zero_point) + std::abs(static_cast<double>(zero_point));
  }
  const double real_terms = terms * scaling.unit + std::abs(scaling.real_bias);
  return kFloatError * (real_terms / reference.step(i, output) +
                        std::abs(static_cast<double>(output.zero_point)));
}

// The widening of each output's bound in steps, or nothing where none applies.
std::vector<double> slack_of(const Case& test, const Output& output, const Reference& reference,
                             Rounding rounding) {
  if (output.is_accumulator()) return {};
  const bool float_bias = test.has_bias(DType::f32);
  const bool may_cancel = test.is_concat() || (test.bias && !follows_model(test, output, rounding));
  const bool float_term = may_cancel || !is_8_bit(output.dtype);
  const bool rounds_twice = rounding == Rounding::fixed_double && output.scale;
  if (!float_term && !rounds_twice) return {};

  std::vector<double> fixed_terms;
  for (const Scaling& scaling : reference.scalings) {
    const double multiplier = scaling.unit / output.scale.value_or(1.0F);
    fixed_terms.push_back((float_bias ? multiplier / 2 : 0) +
                          (rounds_twice ? double_rounding_error(multiplier) : 0));
  }
  std::vector<double> slack(reference.size());
  for (size_t i = 0; i < slack.size(); ++i) {
    slack[i] = fixed_terms[reference.scaling_index[i]];
    if (float_term) slack[i] += float_error(test, output, reference, i);
  }
  return slack;
}

// The clamp of the reference, in steps from the zero point. A fitted range is trusted to hold the
// reference, so only a fused activation clamps it.
Interval reference_clamp(const Output& output, Tolerance tolerance) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const bool whole_range = tolerance == Tolerance::steps && output.dtype != DType::f32;
  const double zero = output.zero_point;
  return {whole_range || output.min ? output.lower_clamp() - zero : -kInfinity,
          whole_range || output.max ? output.upper_clamp() - zero : kInfinity};
}

bool matches_model(const Output& output, const Reference& reference, size_t i, double got,
                   Rounding rounding) {
  const Scaling& scaling = reference.scaling(i);
  const double step = reference.step(i, output);
  const Interval allowed =
      rounding_interval(rounding, static_cast<int32_t>(reference.accumulator(i)),
                        scaling.unit / step, scaling.power_of_two && is_power_of_two(step));
  const auto stored = [&](double steps) {
    return std::clamp<double>(steps + output.zero_point, output.lower_clamp(),
                              output.upper_clamp());
  };
  return got >= stored(allowed.low) && got <= stored(allowed.high);
}

}  // namespace

std::vector<size_t> Judgement::wrong() const {
  std::vector<size_t> all;
  std::ranges::merge(far, misrounded, std::back_inserter(all));
  return all;
}

Judgement judge(const Case& test, const Output& output, const Reference& reference,
                std::span<const double> got, Rounding rounding) {
  Judgement judgement;
  const Interval clamp = reference_clamp(output, test.tolerance);
  std::vector<double> expected(reference.size());
  std::vector<double> actual(got.begin(), got.end());
  for (size_t i = 0; i < expected.size(); ++i) {
    const double exact = reference.in_steps(i, output);
    expected[i] = std::clamp(exact, clamp.low, clamp.high);
    judgement.clamped += std::abs(exact - expected[i]) > 0.5 ? 1 : 0;
    actual[i] -= output.zero_point;
    judgement.largest_error = std::max(judgement.largest_error, std::abs(actual[i] - expected[i]));
  }

  std::vector<double> slack = slack_of(test, output, reference, rounding);
  // Slack moves the value before the clamp, so it excuses nothing on a value far beyond one.
  for (size_t i = 0; i < slack.size(); ++i) {
    slack[i] = std::max(0.0, slack[i] - std::abs(reference.in_steps(i, output) - expected[i]));
  }
  CloseOptions options;
  options.symmetric = test.tolerance == Tolerance::symmetric;
  options.slack = slack;
  if (test.tolerance == Tolerance::steps) options.step = output.dtype == DType::f32 ? 0.0 : 1.0;
  judgement.far = check_quantized_results_close(actual, expected, options).wrong;

  judgement.held_to_model = follows_model(test, output, rounding);
  if (!judgement.held_to_model) return judgement;
  // A model's own result is within 1 - settled of the reference, so one this near must be it.
  double settled = rounding == Rounding::fixed_double ? 0.24 : 0.49;
  if (!is_8_bit(output.dtype)) settled = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    if (std::abs(actual[i] - expected[i]) < settled) continue;
    if (!matches_model(output, reference, i, got[i], rounding) &&
        !std::ranges::binary_search(judgement.far, i)) {
      judgement.misrounded.push_back(i);
    }
  }
  return judgement;
}

bool depends_on_float_error(const Case& test, const Reference& reference, size_t index) {
  const Output& output = test.output;
  if (!is_8_bit(output.dtype)) return !output.is_accumulator();
  const bool exact = reference.scaling(index).power_of_two && !test.has_bias(DType::f32) &&
                     is_power_of_two(reference.step(index, output)) &&
                     std::abs(reference.sums[index]) < 0x1p24 &&
                     std::abs(reference.scaling(index).integer_bias) < 0x1p24;
  const double steps = reference.in_steps(index, output);
  const double from_tie = std::abs(steps - std::floor(steps) - 0.5);
  return !exact && from_tie <= float_error(test, output, reference, index);
}

bool is_achievable(const Case& test, const Output& output, const Reference& reference) {
  if (test.tolerance == Tolerance::steps) return true;
  Values best(reference.size());
  for (size_t i = 0; i < best.size(); ++i) best[i] = reference.quantized(i, output);
  return judge(test, output, reference, best, Rounding::unspecified).passed();
}

}  // namespace quantcheck
