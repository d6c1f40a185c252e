// The calls of a case and their right answers, as every exported test holds them.
#pragma once

#include "models/writing.h"
#include "oracle/answer.h"

namespace quantcheck {

// Returns every call as a case of its own, in the order in which the calls run.
std::vector<Case> calls_of(const Case& test);

// Returns the tensor's codes or floats, in the case's layout.
Values values_in_layout(const Case& test, const Tensor& tensor);

// Widens the answer of a layer with integer sums. A runtime may compute ONNX's QDQ form in float32,
// where a sum of n products can be off by n roundings of the sum of their magnitudes.
void allow_float_sums(const Case& test, RightAnswer& answer);

}  // namespace quantcheck
