// Draws the inputs of the operators without weights.
#pragma once

#include "generators/random.h"
#include "oracle/case.h"

namespace quantcheck {

// Draws codes in one of several styles. A tensor with room for every code of its type mostly gets
// them all.
void draw_activations(Random& random, Tensor& input);

// Gives element i the code number i / `run`, counted around the type's range from any start.
void count_through_codes(Random& random, int64_t run, Tensor& input);

// Draws floats for a quantizer with this output: in its range, on its ties and far outside it.
void draw_values_to_quantize(Random& random, const Output& output, Tensor& input);

}  // namespace quantcheck
