// Other references, each set up for a 2D conv and ready to run on one thread.
#pragma once

#include <functional>

#include "oracle/geometry.h"

namespace quantcheck {

std::function<void()> fbgemm_conv_ref(const Geometry& geometry);
std::function<void()> torch_conv2d_in_double(const Geometry& geometry);

}  // namespace quantcheck
