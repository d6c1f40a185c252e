// Draws the codes of a layer's inputs and weights.
#pragma once

#include "generators/random.h"
#include "oracle/case.h"

namespace quantcheck {

// Each theme shows bugs that the others hide.
enum class Theme : uint8_t {
  full,        // Values over the whole range show large errors in any operand.
  small,       // Values near the zero points show every unit of the accumulator.
  few,         // A few large products in each sum show single units at any depth.
  zero_runs,   // Rows, channels and blocks of zeros test the short cuts for sparse data.
  extremes,    // The ends of the range test -128, 255 and narrow intermediates.
  same_sign,   // Values that all lie at one end make partial sums overflow.
  cancelling,  // The products are large, and their sums are small.
  offset,      // The raw sums are large, and the input's zero point cancels them.
};

Theme draw_theme(Random& random, const Case& test);

// Fills the input of every call, and the weights, with codes.
void draw_values(Random& random, Theme theme, Case& test);

}  // namespace quantcheck
