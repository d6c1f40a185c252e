// A Precision says how exactly a kernel computes one case of an operator without weights.
// docs/arithmetic.md derives the error that each field allows.
#pragma once

#include <cmath>

namespace quantcheck {

// This allows for eight float32 roundings, each with a relative error of 2^-24.
inline constexpr double kFloatError = 0x1p-21;

// Every field is 0 unless the kernel declares it, and the flags are then 1.
struct Precision {
  double double_rounding = 0;
  double zero_point_apart = 0;
  double multiplier_bits = 0;
  double multiplier_fraction_bits = 0;
  double intermediate_bits = 0;
  double exponential_bits = 0;
  double resize_weight_bits = 0;
  double resize_step_bits = 0;
  double table_error = 0;  // This is in output steps.
};

// Returns the value of the last of `bits` fraction bits, or 0 if the kernel declares none.
inline double last_place(double bits) { return bits > 0 ? std::exp2(-bits) : 0; }

}  // namespace quantcheck
