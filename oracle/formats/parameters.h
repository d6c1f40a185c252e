// Chooses a scale and a zero point for a range of real values, and quantizes tensors with them.
#pragma once

#include <span>

#include "oracle/case.h"
#include "oracle/reference.h"
#include "oracle/rounding.h"

namespace quantcheck {

struct Parameters {
  float scale = 1;
  int32_t zero_point = 0;
};

// Widens the range to hold zero, and spreads it over the codes. An empty range gets the scale 1.
// This function and the next follow the rules of FuriosaAI's ONNX quantizer, for activations and
// for weights.
Parameters choose_parameters(Interval range, DType type);
// s8 weights are symmetric over the 254 steps of [-127, 127]. u8 weights are treated as
// activations.
Parameters choose_weight_parameters(Interval range, DType type);
// Chooses a symmetric range of 255 steps, as Caffe2 does.
Parameters choose_symmetric_parameters(Interval range, DType type);

// Rounds ties to even, and clamps.
int32_t quantize(double real, Parameters parameters, DType type);

// The next three functions turn float tensors into the parts of a case. Each throws Error for a
// value that is not finite.
Tensor quantize_activations(const Shape& shape, std::span<const float> values, DType type);
// Splits the values into `runs` equal runs, and gives each run its own parameters. `runs` is 1, the
// number of groups or the number of output channels.
Tensor quantize_weights(const Shape& shape, std::span<const float> values, DType type, size_t runs);
// Converts a bias to accumulator units. The case must already have its input and weights.
Bias quantize_bias(const Case& test, std::span<const float> values);

Interval real_range(const Reference& reference);  // The range always includes zero.

// Returns the nearest float32 that is a valid scale.
float to_scale(double value);

}  // namespace quantcheck
