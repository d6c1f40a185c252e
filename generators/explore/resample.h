// Draws a case that keeps a given path and some corners, and is new in every other respect.
#pragma once

#include "generators/explore/combinations.h"
#include "generators/explore/plan.h"

namespace quantcheck {

struct Spot {
  CaseShape shape;  // This shape takes the path and is in the corners.
  std::string path;
  Corners corners;
};

// Takes as much from fresh shapes as the spot allows, because small steps alone would give near
// copies. `seen` counts the combinations of corners that the path has had so far.
std::optional<Plan> resample(Random& random, const Ask& ask, const Contract& contract, Spot spot,
                             const Combinations& seen);

}  // namespace quantcheck
