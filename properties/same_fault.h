// Whether two findings of one kernel are one fault.
#pragma once

#include <functional>

#include "properties/finding.h"

namespace quantcheck {

// Judged from the two shrunk cases alone, without running anything.
bool is_same_fault(const KernelIdentity& kernel, const Finding& old, const Finding& fresh);

// Overrules that. Without a model of the outputs, two findings stay apart if one needs something
// that the other does not, and no single condition fits both. `is_olds` tells the old one's
// failures.
bool differ_in_needs(const Experiments& experiments, const Finding& old, const Finding& fresh,
                     const std::function<bool(const Result&)>& is_olds);

}  // namespace quantcheck
