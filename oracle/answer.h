// Turns the judge's verdicts into the range of right values for each output.
#pragma once

#include "oracle/judge.h"

namespace quantcheck {

// These are one call's results in the case's layout. An output is right if it lies from `low` to
// `high`.
struct RightAnswer {
  Shape shape;
  Values real;
  Values expected;
  Values low;
  Values high;
};

// The range is that of the tolerance. A rounding model may allow less.
RightAnswer answer_of(const Case& test, const Accuracy& accuracy = {});

}  // namespace quantcheck
