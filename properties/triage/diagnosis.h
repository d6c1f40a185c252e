// Why a shrunk case fails, and what the failure depends on. Each statement comes from runs.
#pragma once

#include "properties/triage/region.h"
#include "properties/triage/reproducer.h"

namespace quantcheck {

// A condition, and how it did on cases that were drawn after it was fixed.
struct TestedCondition {
  struct Side {
    int cases = 0;
    int failed = 0;
    int failed_with_some_data = 0;     // A wrong sum can hide behind a clamp or a zero.
    int passed_against_the_cause = 0;  // With no cause, every pass.
  };

  std::string text;
  Condition condition;
  Side inside;
  Side outside;

  bool mostly_fails_inside() const;
  // That, and cases outside it fail at most half as often.
  bool separates() const;
  // It clearly does not separate. In between, the samples are too few to tell.
  bool is_refuted() const;
  std::string outcome() const;
};

struct Diagnosis {
  std::optional<Cause> cause;
  const Hypothesis* model = nullptr;
  std::string explanation;
  Lines sums;          // Without a cause: what wrong outputs really add up.
  std::string advice;  // What to declare, if the kernel is meant to be so.
  Lines passes_if;
  Stacks stacks;
  Region region;
  std::optional<TestedCondition> condition;  // Only one that separates failures from passes.
  std::optional<Condition> scope;            // Of the finding's key: see key.h.
  bool needs_rare_data = false;  // It has a cause, whose model holds for few new cases anywhere.

  Region::Evidence evidence() const {
    return model != nullptr ? Region::Evidence::against_the_cause : Region::Evidence::all;
  }
  // Whether the model, if there is one, predicts the failure's wrong outputs.
  bool predicts(const Result& failed, Rounding rounding) const;
  // Whether there is a model, and it predicts some wrong output for the case.
  bool expects_errors(const Result& failed, Rounding rounding) const;
};

// `as_found` lends a larger shape to the search for the cause.
Diagnosis diagnose(Experiments& experiments, const Reproducer& shrunk, const Case& as_found);

// The rounding models under which the outputs are right, leaving out those that say nothing more.
std::vector<Rounding> fitting_roundings(std::span<const Observation> runs);

// survey.cpp
void find_cures(Experiments& experiments, const Reproducer& shrunk, Diagnosis& diagnosis);
// Steps through each extent, so that the region shows which remainders fail.
void sweep_extents(Experiments& experiments, const Case& failing, Diagnosis& diagnosis);
// Fits a condition to the region and tests it, again and again while the test teaches something.
void learn_condition(Experiments& experiments, const Case& failing, Diagnosis& diagnosis);

// With a model, only the failures that it predicts count.
TestedCondition test_condition(Experiments& experiments, const Case& failing,
                               const std::string& text, const Hypothesis* model = nullptr);

// sums.cpp: these kernels are linear, so one input and one weight at a time show what they add up.
Lines probe_sums(Experiments& experiments, const Case& failing);

// locate.cpp: border, channels, batch items, groups, threads. Empty unless it is a mismatch.
std::string locate_errors(const Case& test, const Failure& failure);

}  // namespace quantcheck
