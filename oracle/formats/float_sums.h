// The real sums of a layer whose kernel adds floats, and how far from each a right kernel can land.
// docs/arithmetic.md derives the bound.
#pragma once

#include "oracle/reference.h"

namespace quantcheck {

// Fills `sums` and `bounds`, given the scalings.
void add_float_sums(const Case& test, const Tensor& input, Reference& reference);

}  // namespace quantcheck
