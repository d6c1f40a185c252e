// Keeps data within a kernel's contract, or breaks it on purpose.
#pragma once

#include "generators/random.h"
#include "oracle/contract.h"

namespace quantcheck {

// Makes the weights even or narrow as asked, then moves one weight of each overflowing pair toward
// zero by the least amount that fits int16. Inputs are never changed.
void conform_weights(Case& test, const Contract& contract);

// Makes one pair (2j, 2j + 1) overflow. False if the case has no two such inputs.
bool provoke_overflow(Random& random, Case& test);

}  // namespace quantcheck
