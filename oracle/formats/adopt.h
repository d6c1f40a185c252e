// Adapts a case to the way in which a kernel gets its input and adds its products. A model or a
// file names one such way, but a kernel works in its own, and the weights are the same in all of
// them.
#pragma once

#include <functional>

#include "oracle/formats/formats.h"

namespace quantcheck {

// Gives the case the first other arithmetic of `formats` that `is_taken` accepts, and returns false
// if there is none. That may be another quantizer, other input blocks or other sums. A float input
// may also be quantized beforehand, for a kernel that takes it so. The case may be unfilled.
bool adopt_arithmetic(const Formats& formats, const std::function<bool(const Case&)>& is_taken,
                      Case& test);

}  // namespace quantcheck
