// Draws a case that keeps a path and some corners, and has all else afresh.
#pragma once

#include "generators/explore/combinations.h"
#include "generators/explore/plan.h"

namespace quantcheck {

struct Spot {
  CaseShape shape;  // One that lies there.
  std::string path;
  Corners corners;
};

// Takes as much from fresh recipes as the spot allows: small steps alone would breed near copies.
// `seen` is what the path has had so far.
std::optional<Plan> resample(Random& random, const Ask& ask, const Contract& contract, Spot spot,
                             const Combinations& seen);

}  // namespace quantcheck
