// Declares the kernel for XNNPACK's 8-bit operators without weights. These functions exist only for
// the API of 2022, in which `setup` takes the sizes.
#pragma once

#include "kernels/adapter.h"

namespace quantcheck::kernels::xnnpack {

// These are the limits that the library's functions check, and the errors that it makes by design.
std::string operators_domain();
std::string operators_accuracy();

std::string select_operator(const qc_problem& p);
Run prepare_operator(const qc_problem& p);

}  // namespace quantcheck::kernels::xnnpack
