// Keeps data within a kernel's contract, or breaks it on purpose.
#pragma once

#include "generators/random.h"
#include "oracle/contract.h"

namespace quantcheck {

// Makes the weights even or narrow if the contract asks for it. Then moves one weight of each
// overflowing pair toward zero, by the least amount that makes the pair fit int16. A layer's inputs
// never change. In a product of two activations, the second one stands for the weights.
void conform_weights(Case& test, const Contract& contract);

// This is for a layer whose data has just been drawn. A large one mostly gets weights that suit any
// inputs up to its greatest, which takes one pass over each tensor. The rest are conformed as
// above.
void conform_drawn_weights(Random& random, Case& test, const Contract& contract);

// This part of conform_weights() repairs the weights so that no two adjacent products overflow.
// `weights` holds the case's weights as s8 operands. They stay multiples of `granule`.
void repair_adjacent_pairs(const Case& test, std::vector<int16_t>& weights, int32_t granule);

// Repairs the weights as Caffe2's tests do: patch after patch, and pair after pair. A pair starts
// at every `step`th product. This can move a weight further than repair_adjacent_pairs(), because
// it may do so for a neighbour that a later patch moves too.
void repair_pairs_in_order(const Case& test, std::vector<int16_t>& weights, size_t step);

// Makes one pair of products (2j, 2j + 1) overflow. Returns false if it finds no such pair outside
// the padding.
bool provoke_overflow(Random& random, Case& test);

}  // namespace quantcheck
