// The yes-or-no facts about a case that a report counts, the fuzzer pairs and triage compares. Each
// is a condition over the features.
#pragma once

#include <bitset>

#include "oracle/features.h"

namespace quantcheck {

using Traits = std::bitset<64>;

// Just those that a report shows.
Traits traits_of(const Subject& subject);

// Just those that a shrink takes out if it can. What a shrunk case has left, its failure needs.
Traits needs_of(const Subject& subject);
// Less those that only say that the case is large enough.
Traits features_among(Traits needs);

inline bool has_all(const Traits& present, const Traits& needs) {
  return (needs & ~present).none();
}

// In the order of their bits.
Names covered_names();

}  // namespace quantcheck
