// Declares the kernel for oneDNN's primitives without weights.
#pragma once

#include "libraries/onednn/levels.h"

namespace quantcheck::kernels::onednn {

Kernel operators_kernel(const Level& level);

}  // namespace quantcheck::kernels::onednn
