// Choosing a scale and a zero point for a range of real values.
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

// The range is widened to hold zero, and spread over the codes. An empty range gets scale 1. This
// and the next are the rules of FuriosaAI's ONNX quantizer, for activations and for weights.
Parameters choose_parameters(Interval range, DType type);
// s8 is symmetric over the 254 steps of [-127, 127]; u8 is as for activations.
Parameters choose_weight_parameters(Interval range, DType type);
// Caffe2's symmetric range, over 255 steps.
Parameters choose_symmetric_parameters(Interval range, DType type);

// Rounds ties to even, and clamps.
int32_t quantize(double real, Parameters parameters, DType type);

// Float tensors as the parts of a case. Each throws Error for a value that is not finite.
Tensor quantize_activations(const Shape& shape, std::span<const float> values, DType type);
// `runs` equal runs of the values get parameters of their own: 1, the groups or the channels.
Tensor quantize_weights(const Shape& shape, std::span<const float> values, DType type, size_t runs);
// In the accumulator units of a case that has its input and weights.
Bias quantize_bias(const Case& test, std::span<const float> values);

Interval real_range(const Reference& reference);  // Holds zero.

// The nearest float32 that is a valid scale.
float to_scale(double value);

}  // namespace quantcheck
