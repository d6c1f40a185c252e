// The features that a shrink takes out of a case if it can. Those left are what its failure needs.
#pragma once

#include <bitset>

#include "corpus/features.h"

namespace quantcheck {

using Needs = std::bitset<64>;

Needs needs_of(const Subject& subject);

bool has_threads_or_layout(const Needs& needs);

inline bool has_all(const Needs& present, const Needs& needs) { return (needs & ~present).none(); }

}  // namespace quantcheck
