// Draws the data of a layer with float sums.
#pragma once

#include "generators/random.h"
#include "oracle/case.h"

namespace quantcheck {

// Fills the input of every call, the weights and the bias. Most float inputs lie on their
// quantizer's grid, where quantizing loses nothing and one wrong code shows. The other inputs test
// the quantizer. With `is_dense`, the data is always dense, spans the whole range, and lies on the
// grid.
void draw_float_values(Random& random, Case& test, bool is_dense = false);

}  // namespace quantcheck
