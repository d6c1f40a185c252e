// PyTorch's linear operators for float inputs: weight-only, and dynamically quantized.
#pragma once

#include "kernels/adapter.h"

namespace quantcheck::kernels {

std::vector<Kernel> torch_float_kernels();

}  // namespace quantcheck::kernels
