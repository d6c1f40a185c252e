// Turns a layer's input into real values, and bounds what a kernel may lose by quantizing them.
#pragma once

#include <vector>

#include "oracle/case.h"

namespace quantcheck {

// A list that would hold only zeros is empty.
struct RealInput {
  std::vector<double> values;
  std::vector<double> losses;       // Quantizing may move each value this far.
  std::vector<double> step_losses;  // This part of each loss comes from storing the step as an f16.
  // This bounds the real value of a code plus its zero point. There is one entry for the whole
  // input, or one for each row or image.
  std::vector<double> zero_terms;
};

RealInput real_input(const Case& test, const Tensor& input);

// Bounds half the distance between neighbouring floats of this type and magnitude.
double half_spacing(DType type, double magnitude);

}  // namespace quantcheck
