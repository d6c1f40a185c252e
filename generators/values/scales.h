// Draws the scales and offsets that a layer's weights can have in their format.
#pragma once

#include "generators/case_shape.h"

namespace quantcheck {

Signs signs_of(const Tensor& weights);

// The weights must have their format, their zero points and positive scales, which say only how
// large the weights should be. This draws any offsets, gives blocks their signs, and leaves only
// values that the format can store. `is_narrow` says that the kernel may compute in 16-bit
// floats, which could not hold scales from the far ends of the range.
void finish_scales(Random& random, bool is_narrow, Signs signs, bool has_offsets, bool power_of_two,
                   Tensor& weights);

// Returns the power of two that makes a table's values about as large as integer codes of its bits.
double table_factor(DType type);

// Returns 1 or -1 for one scale of an input. ggml's Q8_K gives a block's scale the opposite sign of
// its largest value, and the other encodings with float scales can hold a sign too.
double draw_input_sign(Random& random, const Tensor& input);

// An e8m0 scale cannot be 0, so a block of zeros has one of the smallest, which are too small for
// any other codes. Sometimes this turns blocks of the tensor into such ones.
void draw_empty_blocks(Random& random, Tensor& tensor);

}  // namespace quantcheck
