// Data for the inputs and the weights.
#pragma once

#include "generators/random.h"
#include "oracle/case.h"

namespace quantcheck {

// Each theme shows faults that the others hide.
enum class Theme : uint8_t {
  full,        // The whole range: large errors in any operand.
  small,       // Near the zero points: every unit of the accumulator is visible.
  few,         // A few large products per sum: units are visible at any depth.
  zero_runs,   // Rows, channels and blocks of zeros: sparsity short cuts.
  extremes,    // Only the ends of the range: -128, 255 and narrow intermediates.
  same_sign,   // One end throughout: partial sums that overflow.
  cancelling,  // Large products whose sums are small.
  offset,      // Large raw sums that the input's zero point takes back.
};

Theme draw_theme(Random& random, const Case& test);

// Fills the input of every call, and the weights, with codes.
void draw_values(Random& random, Theme theme, Case& test);

}  // namespace quantcheck
