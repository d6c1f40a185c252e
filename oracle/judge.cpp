// The judge compares the outputs of one call with the reference.
//
// It must accept every correct kernel, although correct kernels round in different ways, and it
// should accept as little else as it can. So each allowance stands for a particular way to compute
// the result, and applies only to the cases and kernels that can use that way. docs/arithmetic.md
// derives them all.
//
// An output with integer sums is measured in steps, which are units of the output:
//
//   exact = the reference, before any rounding or clamp
//   slack = the errors that apply. A layer's are a second rounding, a float bias, cancellation in
//           float32, and the short multiplier of a 64-bit sum. Any other operator gives its own.
//   if got is over 0.53 steps from every clamped value within the slack of exact:
//     the output is far
//   else if the kernel's rounding model applies, and cannot give this output:
//     the output is misrounded
//
// The case's Tolerance may fit the step in "0.53 steps" to the reference. A float output has no
// step of its own, so by default it gets only the slack.
//
// An output with float sums has its own bound in the reference. It is right if it lies between the
// two ends of that bound, after both are clamped and rounded to the output's type.
//
// Nearly all outputs are right, so a vector loop first passes those that are too near the reference
// to fail either test. Only the rest are examined one by one.
//
// Invariants:
// - The vector loop passes only outputs that the full test would pass.
// - No output is both far and misrounded, and both lists are in ascending order.
// - An s32 accumulator gets no slack, so under the default tolerance it must be exact.
// - A NaN is always wrong.
#include "oracle/judge.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <iterator>
#include <limits>
#include <utility>

#include "oracle/error.h"
#include "oracle/operators/form.h"
#include "oracle/tolerance.h"
#include "oracle/vectorized.h"

namespace quantcheck {
namespace {

// A 48-bit sum leaves 15 bits of an int64 for its multiplier.
constexpr double kShortMultiplierError = 0x1p-15;

bool follows_model(const Case& test, const Output& output, Rounding rounding) {
  return rounding != Rounding::unspecified && output.scale && test.has_weights() &&
         !test.has_bias(DType::f32) && !test.has_64_bit_sums();
}

// Rounding and clamping are monotonic, so the ends of the bound give the least and the greatest
// right output.
Mismatches judge_float_sums(const Output& output, const Reference& reference,
                            std::span<const double> got) {
  Mismatches mismatches;
  const auto stored = [&](double real) { return round_to(output.dtype, clamp_real(real, output)); };
  for (size_t i = 0; i < got.size(); ++i) {
    const double real = reference.real(i);
    const double expected = clamp_real(real, output);
    mismatches.clamped += expected != real ? 1 : 0;
    if (got[i] >= stored(real - reference.bounds[i]) &&
        got[i] <= stored(real + reference.bounds[i]))
      continue;
    mismatches.far.push_back(i);
    mismatches.largest_error = std::max(
        mismatches.largest_error, std::isnan(got[i]) ? HUGE_VAL : std::abs(got[i] - expected));
  }
  return mismatches;
}

// Bounds the error of float32 arithmetic, in steps. The error is relative to the terms, which can
// be far larger than their sum.
double float_error(const Case& test, const Output& output, const Reference& reference, size_t i) {
  if (output.is_accumulator()) return 0;
  if (!test.has_weights()) {
    const Interval range = operator_of(test).error_range(test, reference, i, {});
    return std::max(-range.low, range.high);
  }
  const Scaling& scaling = reference.scaling(i);
  const double terms = std::abs(reference.sums[i]) + std::abs(scaling.integer_bias);
  const double real_terms = terms * scaling.unit + std::abs(scaling.real_bias);
  return kFloatError * (real_terms / reference.step(i, output) +
                        std::abs(static_cast<double>(output.zero_point)));
}

// Returns the range that the reference is clamped to, in steps from the zero point. A fitted output
// range is trusted to hold the reference, so in that case only a fused activation clamps.
Interval reference_clamp(const Output& output, Tolerance tolerance) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const bool whole_range = tolerance == Tolerance::steps && !is_float(output.dtype);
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

// A Stretch measures the errors of a run of outputs. It copies out each output's scaling, so that
// one vector loop serves every operator.
class Stretch {
 public:
  Stretch(const Output& output, const Reference& reference, Interval clamp)
      : output_(output),
        reference_(reference),
        clamp_(clamp),
        length_(std::min(
            whole_rows_length(reference.scaling_indices.empty() ? reference.scalings.size() : 1),
            reference.size())),
        storage_(4 * length_) {}

  size_t length() const { return length_; }
  const double* errors() const { return &storage_[3 * length_]; }

  // Fills errors(), in steps, and returns how many references lie past a clamp.
  int64_t measure(size_t first, const double* got, size_t count) {
    if (first == 0 || !reference_.scaling_indices.empty()) load_scalings(first, count);
    const double step = output_.is_accumulator() ? 1 : output_.scale.value_or(1.0F);
    return measure(&reference_.sums[first], got, &storage_[0], &storage_[length_],
                   &storage_[2 * length_], step, output_.zero_point, clamp_, &storage_[3 * length_],
                   count);
  }

 private:
  void load_scalings(size_t first, size_t count) {
    const bool in_units = output_.is_accumulator();
    for (size_t i = 0; i < count; ++i) {
      const Scaling& scaling = reference_.scaling(first + i);
      storage_[i] = scaling.integer_bias;
      storage_[length_ + i] = in_units ? 1 : scaling.unit;
      storage_[2 * length_ + i] = in_units ? 0 : scaling.real_bias;
    }
  }

  // This loop repeats the arithmetic of Reference::in_steps(), in a form that vectorizes.
  QUANTCHECK_VECTORIZED static int64_t measure(const double* sums, const double* got,
                                               const double* integer_bias, const double* unit,
                                               const double* real_bias, double step, double zero,
                                               Interval clamp, double* __restrict errors,
                                               size_t count) {
    int64_t clamped = 0;
    for (size_t i = 0; i < count; ++i) {
      const double exact = ((sums[i] + integer_bias[i]) * unit[i] + real_bias[i]) / step;
      const double raised = exact < clamp.low ? clamp.low : exact;
      const double expected = raised > clamp.high ? clamp.high : raised;
      clamped += std::abs(exact - expected) > 0.5 ? 1 : 0;
      errors[i] = std::abs(got[i] - zero - expected);
    }
    return clamped;
  }

  const Output& output_;
  const Reference& reference_;
  Interval clamp_;
  size_t length_;
  std::vector<double> storage_;
};

// Doubles that are not negative have the same order as their bits, and a NaN comes out as the
// largest.
QUANTCHECK_VECTORIZED double largest_magnitude(const double* magnitudes, size_t count) {
  int64_t largest = 0;
  for (size_t i = 0; i < count; ++i)
    largest = std::max(largest, std::bit_cast<int64_t>(magnitudes[i]));
  return std::bit_cast<double>(largest);
}

// A Judge checks the outputs of one call that has integer sums.
class Judge {
 public:
  Judge(const Case& test, const Output& output, const Reference& reference,
        std::span<const double> got, const Accuracy& accuracy)
      : test_(test),
        output_(output),
        reference_(reference),
        got_(got),
        accuracy_(accuracy),
        clamp_(reference_clamp(output, test.tolerance)),
        step_(tolerance_step()) {
    mismatches_.held_to_model = follows_model(test, output, accuracy.rounding);
    if (!may_round_twice(accuracy.rounding) || !output.scale || !test.has_weights()) return;
    double unit = 0;
    for (const Scaling& scaling : reference.scalings) {
      const bool repeats = std::exchange(unit, scaling.unit) == scaling.unit;
      second_rounding_.push_back(repeats ? second_rounding_.back()
                                         : double_rounding_error(unit / *output.scale));
    }
  }

  Mismatches run() {
    const double limit = plainly_right_below();
    Stretch stretch(output_, reference_, clamp_);
    for (size_t first = 0; first < got_.size(); first += stretch.length()) {
      const size_t count = std::min(stretch.length(), got_.size() - first);
      mismatches_.clamped += stretch.measure(first, &got_[first], count);
      const double largest = largest_magnitude(stretch.errors(), count);
      mismatches_.largest_error = std::max(mismatches_.largest_error, largest);
      if (largest < limit) continue;
      for (size_t i = 0; i < count; ++i) {
        if (!(stretch.errors()[i] < limit)) examine(first + i);
      }
    }
    return std::move(mismatches_);
  }

 private:
  // Returns the size of the step that the tolerance multiplies, measured in output steps.
  double tolerance_step() const {
    if (test_.tolerance == Tolerance::steps) return is_float(output_.dtype) ? 0.0 : 1.0;
    const Reference ends = extremes_of(reference_);
    std::vector<double> expected(ends.size());
    for (size_t i = 0; i < ends.size(); ++i)
      expected[i] = std::clamp(ends.in_steps(i, output_), clamp_.low, clamp_.high);
    return fitted_step(expected, test_.tolerance == Tolerance::symmetric);
  }

  double plainly_right_below() const {
    if (!mismatches_.held_to_model) return accuracy_.tolerance * step_;
    if (!is_8_bit(output_.dtype)) return 0;
    // The model's result lies within 0.501 + `second` steps of the reference. So every other
    // integer is at least 0.499 - `second` steps away, and an integer that is nearer than that must
    // be the model's result.
    const double second = second_rounding_.empty() ? 0 : std::ranges::max(second_rounding_);
    return std::min(accuracy_.tolerance * step_, 0.499 - second);
  }

  // Returns the extra tolerance of a layer's output i, in steps.
  double layer_slack(size_t i) const {
    if (output_.is_accumulator()) return 0;
    double steps = second_rounding_.empty() ? 0 : second_rounding_[reference_.scaling_index(i)];
    if (test_.has_bias(DType::f32))
      steps += reference_.scaling(i).unit / output_.scale.value_or(1.0F) / 2;
    const bool may_cancel = test_.bias && !mismatches_.held_to_model;
    if (may_cancel || !is_8_bit(output_.dtype)) steps += float_error(test_, output_, reference_, i);
    if (test_.has_64_bit_sums() && output_.scale)
      steps += kShortMultiplierError * std::abs(reference_.in_steps(i, output_));
    return steps;
  }

  Interval slack(size_t i) {
    if (test_.has_weights()) return {-layer_slack(i), layer_slack(i)};
    if (!precision_) precision_ = accuracy_.precision_of(test_, reference_);
    return operator_of(test_).error_range(test_, reference_, i, *precision_);
  }

  void examine(size_t i) {
    const double exact = reference_.in_steps(i, output_);
    const double expected = std::clamp(exact, clamp_.low, clamp_.high);
    const double actual = got_[i] - output_.zero_point;
    // The errors that slack allows for arise before the clamp, so they excuse nothing if the exact
    // value is far beyond a clamp.
    const Interval errors = slack(i);
    const auto end = [&](double error) {
      const double clamped = std::clamp(exact + error, clamp_.low, clamp_.high);
      return is_half(output_.dtype) ? round_to(output_.dtype, clamped) : clamped;
    };
    const double tolerance = accuracy_.tolerance * step_;
    const bool is_near =
        actual >= end(errors.low) - tolerance && actual <= end(errors.high) + tolerance;
    if (!is_near) {
      mismatches_.far.push_back(i);
      mismatches_.largest_error = std::max(mismatches_.largest_error, std::abs(actual - expected));
    } else if (mismatches_.held_to_model &&
               !matches_model(output_, reference_, i, got_[i], accuracy_.rounding)) {
      mismatches_.misrounded.push_back(i);
    }
  }

  const Case& test_;
  const Output& output_;
  const Reference& reference_;
  std::span<const double> got_;
  const Accuracy& accuracy_;
  std::optional<Precision> precision_;  // Most calls never need it.
  Interval clamp_;
  double step_;
  // This has an entry for each scaling, if the kernel may round twice.
  std::vector<double> second_rounding_;
  Mismatches mismatches_;
};

}  // namespace

std::vector<size_t> Mismatches::wrong() const {
  std::vector<size_t> all;
  std::ranges::merge(far, misrounded, std::back_inserter(all));
  return all;
}

Mismatches judge(const Case& test, const Output& output, const Reference& reference,
                 std::span<const double> got, const Accuracy& accuracy) {
  if (got.size() != reference.size()) throw Error("a result and its reference differ in length");
  if (test.has_float_sums()) return judge_float_sums(output, reference, got);
  Mismatches mismatches = Judge(test, output, reference, got, accuracy).run();
  if (mismatches.passed()) return mismatches;
  const Form::Activation activation = form_of(test).activation;
  if (activation == Form::Activation::none) return mismatches;
  // If a named activation's bound lies halfway between two codes, a kernel may round it either way.
  for (const Output& clamped : clamps_of(activation, output)) {
    const std::vector<size_t> wrong = Judge(test, clamped, reference, got, accuracy).run().wrong();
    for (std::vector<size_t>* list : {&mismatches.far, &mismatches.misrounded})
      std::erase_if(*list, [&](size_t i) { return !std::ranges::binary_search(wrong, i); });
  }
  return mismatches;
}

bool depends_on_float_error(const Case& test, const Output& output, const Reference& reference,
                            size_t index) {
  if (!is_8_bit(output.dtype)) return !output.is_accumulator();
  const bool exact = reference.scaling(index).power_of_two && !test.has_bias(DType::f32) &&
                     is_power_of_two(reference.step(index, output)) &&
                     std::abs(reference.sums[index]) < 0x1p24 &&
                     std::abs(reference.scaling(index).integer_bias) < 0x1p24;
  const double steps = reference.in_steps(index, output);
  const double from_tie = std::abs(steps - std::floor(steps) - 0.5);
  const double error = float_error(test, output, reference, index);
  // Exact arithmetic has no error of half a step. Only a choice between two pixels has one.
  return from_tie <= error && (!exact || (error >= 0.5 && !test.has_weights()));
}

bool is_achievable(const Case& test, const Output& output, const Reference& reference) {
  if (test.tolerance == Tolerance::steps) return true;
  Values best(reference.size());
  for (size_t i = 0; i < best.size(); ++i) best[i] = reference.quantized(i, output);
  return judge(test, output, reference, best, Rounding::unspecified).passed();
}

}  // namespace quantcheck
