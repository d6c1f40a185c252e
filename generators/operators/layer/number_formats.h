// Draws the number format of a layer that is not static and 8-bit: its types, its blocks and their
// parameters.
#pragma once

#include "generators/case_shape.h"

namespace quantcheck {

// Redraws the types, blocks, offsets and quantizer from those that `formats` allows.
void draw_format(Random& random, const Formats& formats, Choices& choices);

// Choices change one at a time, so they can conflict. This function drops or replaces the ones that
// do not go with the rest, and grows an FC's depth to hold its blocks.
CaseShape with_consistent_format(CaseShape shape);

// The weights must already have their scales and zero points.
void draw_offsets(Random& random, bool power_of_two, Tensor& weights);

// Rounds each scale and offset to the nearest value of the weights' scale type.
void round_scales(Tensor& weights);

}  // namespace quantcheck
