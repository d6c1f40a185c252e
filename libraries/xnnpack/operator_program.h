// Writes the calls of XNNPACK's operators without weights, for the API of 2022.
#pragma once

#include "oracle/case.h"

namespace quantcheck {

// `creation` declares the operator `op`. `call` runs it on the thread pool `pool`.
struct XnnpackCalls {
  std::string creation;
  std::string call;
};

XnnpackCalls xnnpack_operator_calls(const Case& test);

}  // namespace quantcheck
