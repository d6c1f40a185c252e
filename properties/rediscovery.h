// Tells which known fault a search from an empty corpus has found again.
#pragma once

#include <span>
#include <vector>

#include "corpus/known.h"
#include "properties/finding.h"

namespace quantcheck {

struct Attribution {
  std::vector<const KnownFinding*> met;  // Whose conditions the finding meets. None: it is new.
  const KnownFinding* fault = nullptr;   // Unless it could be any of several.
};

// Conditions overlap, so a finding counts for a fault only if it meets none that the fault's own
// case does not meet as well. It counts for one fault at most.
Attribution attribute(const Finding& finding, const KernelInfo& kernel,
                      std::span<const KnownFinding> known);

}  // namespace quantcheck
