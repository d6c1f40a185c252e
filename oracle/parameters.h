// Choosing a scale and a zero point for a range of real values.
#pragma once

#include "oracle/case.h"
#include "oracle/reference.h"
#include "oracle/rounding.h"

namespace quantcheck {

struct Parameters {
  float scale = 1;
  int32_t zero_point = 0;
};

// The range is widened to hold zero, and spread over 255 steps. An empty range gets scale 1.
Parameters choose_parameters(Interval range, DType type);
Parameters choose_symmetric_parameters(Interval range, DType type);

Interval real_range(const Reference& reference);  // Holds zero.

// The nearest float32 that is a valid scale.
float to_scale(double value);

}  // namespace quantcheck
