// Dials let another tool, such as Hypothesis, shrink a case.
//
// Such a tool knows nothing about cases. It lowers a list of integers, one at a time and in any
// order, and keeps a change if its test still fails. The Shrinker's steps do not suit that, because
// what a step does depends on the steps before it. A dial has a fixed meaning instead, such as "at
// most this many channels" or "without the bias":
//
//   start from the original case
//   for each dial that is below its top, in a fixed order:
//     apply it, unless that makes the case invalid
//   repair the weights for the contract
//
// With every dial at its top, the case is the original. A lower level never asks for more.
#pragma once

#include "generators/edits/edits.h"

namespace quantcheck {

struct Dial {
  int64_t top = 1;  // The levels go from 0 to this.
  std::function<void(Case&, int64_t level)> apply;
};

// `may_be` limits the dial that removes needless structure, which has several ways to do so.
std::vector<Dial> dials_of(const Case& original, const Contract& contract,
                           const std::function<bool(const Case&)>& may_be);

// These dials make the values smaller. Turn them only on a case that the others have made small:
// with smaller values, a failure often needs more of them.
std::vector<Dial> value_dials_of(const Case& original);

Case turn_dials(Case original, const Contract& contract, std::span<const Dial> dials,
                std::span<const int64_t> levels);

}  // namespace quantcheck
