// Draws the scales and offsets that a layer's weights can have in their format.
#pragma once

#include "generators/case_shape.h"

namespace quantcheck {

Signs signs_of(const Tensor& weights);

// The weights must have their format, their zero points and positive scales, which say only how
// large the weights should be. This draws any offsets, gives blocks their signs, and leaves only
// values that the format can store. `input` is the type of the layer's input.
void finish_scales(Random& random, DType input, Signs signs, bool has_offsets, bool power_of_two,
                   Tensor& weights);

// Returns the power of two that makes a table's values about as large as integer codes of its bits.
double table_factor(DType type);

}  // namespace quantcheck
