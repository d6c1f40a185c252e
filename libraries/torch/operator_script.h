// Declares the part of a PyTorch script that runs an operator without weights, other than concat.
#pragma once

#include <string>

#include "oracle/case.h"

namespace quantcheck {

// Returns statements that run the case and compare its result. They use the names `ops` and
// `quantized`. Throws Error, naming the part of the case that PyTorch cannot express.
std::string torch_operator_statements(const Case& test, bool uses_qnnpack);

}  // namespace quantcheck
