// Draws the number format of a layer that is not static and 8-bit: its types, its encoding and its
// blocks.
#pragma once

#include "generators/case_shape.h"

namespace quantcheck {

// Redraws the types, encoding, blocks, offsets, quantizer and sums from those that `formats`
// allows.
void draw_format(Random& random, const Formats& formats, Choices& choices);

// Choices change one at a time, so they can conflict. This function drops or replaces the ones that
// do not go with the rest, and grows an FC's depth to hold its blocks.
CaseShape with_consistent_format(CaseShape shape);

}  // namespace quantcheck
