// Why a shrunk case fails, and what the failure depends on. Each statement comes from runs.
#pragma once

#include "oracle/traits.h"
#include "properties/triage/region.h"
#include "properties/triage/specimen.h"

namespace quantcheck {

// A condition, and how it did on cases that were drawn after it was fixed.
struct TestedCondition {
  std::string text;
  Condition condition;
  int inside = 0;
  int failed_inside = 0;
  int outside = 0;
  int failed_outside = 0;

  bool mostly_fails_inside() const { return 2 * failed_inside > inside; }
  // That, or the failures keep to the inside more than luck would have them.
  bool has_held() const;
  std::string outcome() const;
};

struct Diagnosis {
  std::optional<Cause> cause;
  const Hypothesis* model = nullptr;
  std::string explanation;
  Lines sums;          // Without a cause: what wrong outputs really add up.
  std::string advice;  // What to declare, if the kernel is meant to be so.
  Lines passes_if;
  Stack stack;
  Traits needs;
  Traits proven_needs;  // Without one of these, and with nothing else changed, the case passed.
  Region region;
  std::optional<TestedCondition> condition;
  bool mostly_fails_anywhere = false;  // So that it has none.

  // Whether the model, if there is one, predicts the failure's wrong outputs.
  bool predicts(const Result& failed, Rounding rounding) const;
};

// The cause, and a region of that one failure. `as_found` lends a larger shape.
Diagnosis diagnose(Experiments& experiments, const Specimen& shrunk, const Case& as_found);
// The rest, which takes longer.
void complete(Experiments& experiments, const Specimen& shrunk, Diagnosis& diagnosis);

// The rounding models under which the outputs are right, leaving out those that say nothing more.
std::vector<Rounding> fitting_roundings(std::span<const Observation> runs);

// survey.cpp
void find_cures(Experiments& experiments, const Specimen& shrunk, Diagnosis& diagnosis);
// Fits a condition to the region and tests it, again and again while the test teaches something.
void learn_condition(Experiments& experiments, const Case& failing, Diagnosis& diagnosis);

TestedCondition test_condition(Experiments& experiments, const Case& failing,
                               const std::string& text);

// sums.cpp: these kernels are linear, so one input and one weight at a time show what they add up.
Lines probe_sums(Experiments& experiments, const Case& failing);

// locate.cpp: border, channels, batch items, groups, threads. Empty unless it is a mismatch.
std::string locate_errors(const Case& test, const Failure& failure);

}  // namespace quantcheck
