// Keeps data within a kernel's contract, or breaks it on purpose.
#pragma once

#include "generators/random.h"
#include "oracle/contract.h"

namespace quantcheck {

// Makes the weights even or narrow if the contract asks for it. Then moves one weight of each
// overflowing pair toward zero, by the least amount that makes the pair fit int16. The inputs never
// change.
void conform_weights(Case& test, const Contract& contract);

// Makes one pair of products (2j, 2j + 1) overflow. Returns false if it finds no such pair outside
// the padding.
bool provoke_overflow(Random& random, Case& test);

}  // namespace quantcheck
