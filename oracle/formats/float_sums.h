// Computes the real sums of a layer whose kernel adds floats, and a bound on how far a correct
// kernel can be from each. docs/arithmetic.md derives the bound.
#pragma once

#include "oracle/reference.h"

namespace quantcheck {

// Fills in the reference's `sums` and `bounds`. Its scalings must already be set.
void add_float_sums(const Case& test, const Tensor& input, Reference& reference);

}  // namespace quantcheck
