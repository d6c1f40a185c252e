// Draws new cases that a kernel takes, inside or outside a condition.
//
// A condition that is tested on variations of a failing case looks better than it is: a variation
// mostly keeps the very sizes that fail. So each case here gets all its dimensions afresh, from the
// search's own distribution, and draws that miss the condition are rejected. Only a condition that
// is too narrow for that is explored by a walk, which replaces one choice after another and carries
// on from one case to the next.
#pragma once

#include "properties/harness/harness.h"

namespace quantcheck {

class Sampler {
 public:
  // `example` sets how large a case may be, and is where a walk starts. Conditions see the kernel
  // as `identity`.
  Sampler(Worker& worker, KernelIdentity identity, const Case& example, uint64_t seed);

  // Each returns nullopt if it finds no such case.
  std::optional<Trial> inside(const Condition& condition);
  std::optional<Trial> outside(const Condition& condition);

  bool is_inside(const Condition& condition, const Trial& trial) const;
  bool is_affordable(const Case& test) const { return modelled_seconds(test) <= most_seconds_; }

 private:
  CaseShape fresh_shape();
  CaseShape nearby_shape();
  std::optional<Case> unfilled_case_of(const CaseShape& shape);
  int distance_to(const Condition& condition, const Case& unfilled);
  bool moves_to(const Condition& condition, const CaseShape& shape);
  std::optional<Trial> filled(const Case& unfilled, const Condition& condition,
                              bool is_wanted_inside);

  Worker& worker_;
  KernelIdentity identity_;
  Random random_;
  double most_seconds_;
  CaseShape start_;
  CaseShape shape_;  // The walk has reached this shape.
  std::string last_condition_;
  int fresh_draws_ = 0;
  int distance_ = INT32_MAX;      // This is the distance from `shape_` to the condition.
  std::optional<Case> unfilled_;  // This is the walk's last case that was inside the condition.
};

}  // namespace quantcheck
