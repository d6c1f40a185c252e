// One result from those of several shards.
#pragma once

#include "reports/summary.h"

namespace quantcheck {

// Whether one of the others shows the same fault, as far as their saved cases tell.
bool is_among(const FindingSummary& finding, const std::vector<FindingSummary>& others,
              const KernelSummary& kernel);

// Keeps one finding of each fault: the smallest, among those with a cause if there are any.
void drop_duplicates(KernelSummary& kernel);

}  // namespace quantcheck
