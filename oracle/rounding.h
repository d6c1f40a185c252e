// Models the ways in which kernels scale and round an accumulator, as kernel.h defines them.
#pragma once

#include <algorithm>
#include <cstdint>

#include "oracle/names.h"

namespace quantcheck {

enum class Rounding : uint8_t {
  unspecified,
  f32_half_even,
  f32_half_away,
  fixed_half_up,
  fixed_double,
  fixed_any
};
Names names_of(Rounding);

constexpr bool may_round_twice(Rounding model) {
  return model == Rounding::fixed_double || model == Rounding::fixed_any;
}

// A kernel's multiplier may differ from the true one by this relative error.
inline constexpr double kMultiplierError = 0x1p-22;

// Returns the model's result before the zero point and the clamp. No step of the computation
// overflows.
double apply_rounding(Rounding model, int32_t accumulator, double multiplier);

struct Interval {
  double low;
  double high;

  void include(double value) { *this = {std::min(low, value), std::max(high, value)}; }
};

// Returns the range of the model's results, over every multiplier that a kernel may have derived
// from the true one.
Interval rounding_interval(Rounding model, int32_t accumulator, double multiplier,
                           bool multiplier_is_exact);

// Returns the error, in steps, that a second rounding can add to the first rounding's half step.
double double_rounding_error(double multiplier);

}  // namespace quantcheck
