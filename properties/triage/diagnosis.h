// Step 5 of triage: why a shrunk case fails, and what the failure depends on. Every statement in a
// diagnosis comes from runs of the kernel.
#pragma once

#include "properties/triage/region.h"
#include "properties/triage/reproducer.h"

namespace quantcheck {

// A condition, and how it did on cases that were drawn after it was chosen.
struct TestedCondition {
  struct Side {
    int cases = 0;
    int failed = 0;
    int failed_with_some_data = 0;     // A wrong sum can hide behind a clamp or a zero.
    int passed_against_the_cause = 0;  // If there is no cause, every pass counts.
  };

  std::string text;
  Condition condition;
  Side inside;
  Side outside;

  bool mostly_fails_inside() const;
  // True if cases mostly fail inside the condition, and at most half as often outside.
  bool separates() const;
  // True if the condition clearly does not separate. With few samples, neither answer is true.
  bool is_refuted() const;
  std::string outcome() const;
};

// These hypotheses have one cause, and fit a failure's experiments equally well. They differ only
// where no experiment has looked, as in the padding when the reproducer is an FC.
using Models = std::vector<const Hypothesis*>;

struct Diagnosis {
  std::optional<Cause> cause;
  Models models;  // Even if no cause is named, these tell the bug from others in its scope.
  std::string explanation;
  Lines sums;          // If there is no cause, these say what the wrong outputs add up.
  std::string advice;  // What to declare if the behaviour is intended.
  Lines passes_if;
  Stacks stacks;
  Region region;
  std::optional<TestedCondition> condition;  // It is set only if it separates().
  std::optional<Condition> scope;            // This is the scope of the key: see key.h.
  bool needs_rare_data = false;              // The cause's model predicts errors for few new cases.

  Region::Evidence evidence() const {
    return models.empty() ? Region::Evidence::all : Region::Evidence::against_the_cause;
  }
  // Whether some model, if there are any, predicts the failure's wrong outputs.
  bool predicts(const Result& failed, const Accuracy& accuracy) const;
  // Whether there are models, and each predicts a wrong output for the case.
  bool expects_errors(const Result& result, const Accuracy& accuracy) const;
};

// An explanation may add an example or a proof after a colon, which a title has no room for.
inline std::string headline_of(const std::string& explanation) {
  return explanation.substr(0, explanation.find(": "));
}

// The search for the cause also uses `as_found`, since the shrunk case may be too small to tell.
Diagnosis diagnose(Experiments& experiments, const Reproducer& shrunk, const Case& as_found);

inline constexpr Rounding kRoundingModels[] = {Rounding::f32_half_even, Rounding::f32_half_away,
                                               Rounding::fixed_half_up, Rounding::fixed_double,
                                               Rounding::fixed_any};

// Returns the rounding models under which the outputs are right. It leaves out a loose model if a
// stricter one fits.
std::vector<Rounding> fitting_roundings(std::span<const Observation> runs);
std::string list_roundings(std::span<const Rounding> models, std::string_view separator);

// This is in cause.cpp. It gives the diagnosis the models that best predict the shrunk failure and
// failures on fresh data. There are none if no model does, or if the models of two causes cannot be
// told apart. It names their cause only if they also hold in the shape of `unshrunk`.
void find_cause(Experiments& experiments, const Result& shrunk, const Case& unshrunk,
                Diagnosis& diagnosis);

// These four are in survey.cpp. The first finds single changes that make the case pass.
void find_cures(Experiments& experiments, const Reproducer& shrunk, Diagnosis& diagnosis);
// Steps through each extent, so that the region shows which remainders fail.
void sweep_extents(Experiments& experiments, const Case& failing, Diagnosis& diagnosis);
// Fits a condition to the region and tests it, again and again while the test teaches something.
void learn_condition(Experiments& experiments, const Case& failing, Diagnosis& diagnosis);

// With models, only the failures that they predict count. `samples` gets the cases that ran.
TestedCondition test_condition(Experiments& experiments, const Case& failing,
                               const std::string& text, const Models& models = {},
                               Region* samples = nullptr);

// These kernels are linear, so one input and one weight at a time show what they add up. This is in
// sums.cpp.
Lines probe_sums(Experiments& experiments, const Case& failing);

}  // namespace quantcheck
