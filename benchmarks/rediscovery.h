// Tells which known fault a search from an empty corpus has found again.
#pragma once

#include <span>
#include <vector>

#include "corpus/known.h"
#include "properties/finding.h"

namespace quantcheck {

struct Attribution {
  std::vector<const KnownFinding*> met;  // Whose conditions the finding meets. None: it is new.
  const KnownFinding* fault = nullptr;   // The one that it counts for, if any.
};

// A confirmed finding counts for a fault if it meets its condition and fails in its way, with no
// other cause. Where that fits several, it counts for the only one whose own case overruns the same
// buffer; or else meets all their conditions too; or else meets the finding's condition.
Attribution attribute(const Finding& finding, Worker& worker, std::span<const KnownFinding> known);

// False if the CPU cannot run the kernel, or the fault's own case passes on it.
bool shows_here(const KnownFinding& fault, Worker& worker);

}  // namespace quantcheck
