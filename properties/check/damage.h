// Runs a case again to learn more about an overrun: which store does it, and whose block it hits.
#pragma once

#include "worker/worker.h"

namespace quantcheck {

// Some damage is seen only after the call. In a run with these options, the store may fault.
RunOptions options_to_trap(const Stop& damage);
// Whether that run has faulted at the same store. The trap moves blocks, so it may cause other
// faults.
bool is_trapped(const Stop& damage, const RunOutput& again);

// Returns the stop's own stacks, and those that further runs of the case can add.
Stacks find_stacks(Worker& worker, const Case& test, const Stop& stop,
                   std::optional<std::chrono::steady_clock::time_point> deadline);

}  // namespace quantcheck
