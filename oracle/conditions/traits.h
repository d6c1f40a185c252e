// The yes-or-no facts about a case that a report counts and the fuzzer pairs. Each
// is a condition over the features.
#pragma once

#include <bitset>

#include "oracle/conditions/features.h"

namespace quantcheck {

using Traits = std::bitset<64>;

Traits traits_of(const Subject& subject);

// In the order of their bits.
Names covered_names();

}  // namespace quantcheck
