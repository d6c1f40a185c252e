// The choices of a case that is not static and 8-bit: its types, its blocks and their parameters.
#pragma once

#include "generators/case_shape.h"

namespace quantcheck {

// Replaces the types and what goes with them by those of the formats.
void draw_format(Random& random, const Formats& formats, Choices& choices);

// Choices change one at a time. This drops or replaces those that do not go with the rest, and
// gives the depth its blocks.
CaseShape with_consistent_format(CaseShape shape);

// Given the weights' scales and zero points.
void draw_offsets(Random& random, bool power_of_two, Tensor& weights);

// To the nearest that the weights' scale type holds.
void round_scales(Tensor& weights);

}  // namespace quantcheck
