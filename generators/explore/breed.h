// Breeds shapes whose pairs of facts have seldom run on one path.
//
// A random draw makes small sizes far more common than others, so a bug that needs three or four
// particular sizes is almost never met. Breeding evens those odds out. It is a genetic algorithm
// whose fitness is rarity:
//
//   1. Cross a few pairs of parents, and keep the child whose pairs of facts are the rarest.
//   2. Change one size at a time, and keep each change that makes the child rarer still.
//   3. Draw new options, and ask the kernel. If it declines, take back the last steps.
//
// The children become the next parents, so selection adds up over the generations and each case
// needs only a few candidates. The parents have all taken the path, so most children take it too.
#pragma once

#include "generators/explore/coverage.h"
#include "generators/explore/plan.h"

namespace quantcheck {

// The plan may be on another path than the parents'.
std::optional<Plan> breed(Random& random, const Ask& ask, const Contract& contract,
                          std::span<const CaseShape> parents, const PairCounts& seen);

}  // namespace quantcheck
