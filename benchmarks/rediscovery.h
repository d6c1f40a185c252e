// Tells which known fault a search from an empty corpus has found again.
#pragma once

#include <span>
#include <vector>

#include "corpus/known.h"
#include "worker/worker.h"

namespace quantcheck {

struct Attribution {
  std::vector<const KnownFinding*> met;  // Whose conditions the case meets. None: it is new.
  const KnownFinding* fault = nullptr;   // The one that it counts for, if any.
};

// A reproducible failure counts for a fault if it meets its condition and is one that it excuses,
// with no other cause. Where that fits several, it counts for the only one whose own case meets all
// their conditions too; or else meets the failure's condition. `worker` has the failure's kernel.
Attribution attribute(const CaseFile& found, Worker& worker, std::span<const KnownFinding> known);

// False if the CPU cannot run the kernel, or the fault's own case passes on it.
bool shows_here(const KnownFinding& fault, Worker& worker);

}  // namespace quantcheck
