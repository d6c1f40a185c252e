// --against: a kernel's outputs must be those of its baseline, bit for bit.
#pragma once

#include "properties/check/verdict.h"
#include "worker/worker.h"

namespace quantcheck {

// `own` is the run that the verdict is about. If that has passed, a difference is its failure. If
// its values are wrong already, this adds to the failure how the baseline does.
void compare_with_baseline(Worker& worker, const Case& test, std::span<const Reference> references,
                           const RunOutput& own, RunOptions options, Verdict& verdict);

}  // namespace quantcheck
