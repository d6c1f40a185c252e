// Mutations that a kernel's own comparisons suggest: where it saw one number and wanted another,
// put the other into the case.
#pragma once

#include <functional>
#include <vector>

#include "generators/random.h"
#include "oracle/case.h"
#include "worker/c/wire.h"

namespace quantcheck {

using Hint = std::function<void(Case&)>;

// Each is for a copy of `test`, and may leave it invalid. Past `most`, a random choice of them.
std::vector<Hint> hints_for(Random& random, const Case& test, const wire_comparison& comparison,
                            size_t most);

}  // namespace quantcheck
