// Tells which known bug a search from an empty corpus has found again.
#pragma once

#include <span>
#include <vector>

#include "corpus/known.h"
#include "worker/worker.h"

namespace quantcheck {

struct Attribution {
  // These are the known bugs whose conditions the case meets. If there are none, the failure is
  // new.
  std::vector<const KnownFinding*> met;
  // This is the one bug that the failure counts for, or null.
  const KnownFinding* fault = nullptr;
};

// A reproducible failure counts for a known bug if it meets the bug's condition, is of a kind that
// the bug excuses, and names no different cause. If several bugs fit, it counts for the only one
// whose own case meets all of their conditions. Failing that, it counts for the only one whose own
// case meets the failure's condition. `worker` must run the kernel that failed.
Attribution attribute(const CaseFile& found, Worker& worker, std::span<const KnownFinding> known);

// Returns false if this CPU cannot run the kernel, or if the bug's own case passes here.
bool shows_here(const KnownFinding& fault, Worker& worker);

}  // namespace quantcheck
