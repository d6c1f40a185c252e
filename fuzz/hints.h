// A hint is a mutation that one of the kernel's own comparisons suggests. If the kernel saw one
// number and wanted another, the hint puts the wanted number into the case.
#pragma once

#include <functional>
#include <vector>

#include "generators/random.h"
#include "oracle/case.h"
#include "worker/c/wire.h"

namespace quantcheck {

using Hint = std::function<void(Case&)>;

// Each hint must be applied to a copy of `test`, and may leave that copy invalid. If more than
// `most` of the tensors' values match, a random sample of them gets hints.
std::vector<Hint> hints_for(Random& random, const Case& test, const wire_comparison& comparison,
                            size_t most);

// Changes one dimension so that some size, which the comparison may have seen, meets it. That size
// may be a product such as `rows`, and the kernel may have compared only its remainder.
void resize_toward(Random& random, const wire_comparison& comparison, Case& test);

}  // namespace quantcheck
