#include "oracle/rounding.h"

#include <algorithm>
#include <cmath>

namespace quantcheck {
namespace {

__extension__ using Wide = __int128;

// multiplier = mantissa * 2^(exponent - 31), with the mantissa in [2^30, 2^31).
struct Q31 {
  int64_t mantissa = 0;
  int exponent = 0;

  explicit Q31(double multiplier) {
    mantissa = std::llround(std::ldexp(std::frexp(multiplier, &exponent), 31));
    if (mantissa == int64_t{1} << 31) {
      mantissa /= 2;
      ++exponent;
    }
    // Beyond these exponents, every result is zero or past any clamp. The limit keeps the shifts
    // within 128 bits.
    exponent = std::clamp(exponent, -40, 40);
  }
};

Wide shift_ties_up(Wide value, int shift) {
  return shift <= 0 ? value * (Wide{1} << -shift) : (value + (Wide{1} << (shift - 1))) >> shift;
}

Wide shift_ties_away(Wide value, int shift) {
  return value < 0 ? -shift_ties_up(-value, shift) : shift_ties_up(value, shift);
}

float float_product(int32_t accumulator, double multiplier) {
  return accumulator == 0 ? 0.0F : static_cast<float>(accumulator) * static_cast<float>(multiplier);
}

}  // namespace

Names names_of(Rounding) {
  static constexpr std::string_view kNames[] = {"unspecified",   "f32-half-even", "f32-half-away",
                                                "fixed-half-up", "fixed-double",  "fixed-any"};
  return kNames;
}

double apply_rounding(Rounding model, int32_t accumulator, double multiplier) {
  if (model == Rounding::unspecified) return std::nearbyint(accumulator * multiplier);
  if (model == Rounding::f32_half_even)
    return std::nearbyint(float_product(accumulator, multiplier));
  if (model == Rounding::f32_half_away) return std::round(float_product(accumulator, multiplier));
  const Q31 q(multiplier);
  const Wide product = Wide{accumulator} * q.mantissa;
  if (model == Rounding::fixed_half_up || q.exponent >= 0) {
    return static_cast<double>(shift_ties_up(product, 31 - q.exponent));
  }
  // fixed_any allows three forms. Here it stands for the one that has no name of its own.
  const auto shift = model == Rounding::fixed_any ? shift_ties_up : shift_ties_away;
  return static_cast<double>(shift(shift_ties_up(product, 31), -q.exponent));
}

Interval rounding_interval(Rounding model, int32_t accumulator, double multiplier,
                           bool multiplier_is_exact) {
  const double central = apply_rounding(model, accumulator, multiplier);
  Interval interval{central, central};
  if (model == Rounding::fixed_any) {
    for (const Rounding form : {Rounding::fixed_half_up, Rounding::fixed_double}) {
      const Interval other = rounding_interval(form, accumulator, multiplier, multiplier_is_exact);
      interval = {std::min(interval.low, other.low), std::max(interval.high, other.high)};
    }
  }
  if (multiplier_is_exact) return interval;
  const auto include = [&](double candidate) {
    interval.include(apply_rounding(model, accumulator, candidate));
  };
  const double low = multiplier * (1 - kMultiplierError);
  const double high = multiplier * (1 + kMultiplierError);
  include(low);
  include(high);
  // Results are monotonic in the multiplier except across a power of two, where the shift changes.
  const double power = std::ldexp(1.0, std::ilogb(high));
  if (power > low) {
    include(power);
    include(power * (1 - 0x1p-31));
  }
  return interval;
}

double double_rounding_error(double multiplier) {
  double error = 0;
  for (const double sign : {-1.0, 1.0}) {
    const int shift = -Q31(multiplier * (1 + sign * kMultiplierError)).exponent;
    if (shift >= 1) error = std::max(error, std::ldexp(1.0, -(shift + 1)));
  }
  return error;
}

}  // namespace quantcheck
