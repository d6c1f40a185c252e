// Judges the result that a Python test has computed for a case.
#pragma once

#include "oracle/answer.h"

namespace quantcheck::python {

// Returns nothing if `got` is right, and otherwise the worst outputs and their cause. `got` is in
// the case's layout. Throws Error if no kernel could be right on the case.
std::string describe_wrong_outputs(const Case& test, Values got, const Accuracy& accuracy);

// Returns the range of the values that describe_wrong_outputs() accepts.
RightAnswer accepted_answer(const Case& test, const Accuracy& accuracy);

}  // namespace quantcheck::python
