// The adapters of ONNX Runtime and TFLite give their library a model. They turn the problem back
// into a Case, so that the writers in models/ serve them as they serve `export`.
#pragma once

#include <quantcheck/kernel.h>

#include "oracle/case.h"

namespace quantcheck {

// Returns the problem as a case without data. Row gaps are left out.
Case unfilled_case_of(const qc_problem& problem);

// Returns the same case with the data that a model holds: the weights and the bias.
Case case_with_constants_of(const qc_problem& problem);

// Returns the case with all of its data and its row gaps, but without any earlier calls.
Case whole_case_of(const qc_problem& problem);

}  // namespace quantcheck
