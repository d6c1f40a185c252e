// Data for a case with float sums.
#pragma once

#include "generators/random.h"
#include "oracle/case.h"

namespace quantcheck {

// Fills the input of every call, the weights and the bias. Most float inputs lie on their
// quantizer's grid, where it loses nothing and one wrong code shows; the rest test the quantizer.
void draw_float_values(Random& random, Case& test);

// The same, but always dense, over the whole range, and on the grid.
void draw_dense_float_values(Random& random, Case& test);

}  // namespace quantcheck
