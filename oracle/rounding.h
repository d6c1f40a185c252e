// The ways in which kernels scale an accumulator, as kernel.h defines them.
#pragma once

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

// How far a kernel's multiplier may lie from the true one, relatively.
inline constexpr double kMultiplierError = 0x1p-22;

// The model's result before the zero point and the clamp. Nothing in it overflows.
double apply_rounding(Rounding model, int32_t accumulator, double multiplier);

struct Interval {
  double low;
  double high;
};

// The model's results over every multiplier that a kernel may have derived from the true one.
Interval rounding_interval(Rounding model, int32_t accumulator, double multiplier,
                           bool multiplier_is_exact);

// How many steps a second rounding can add to the first one's half step.
double double_rounding_error(double multiplier);

}  // namespace quantcheck
