// Why a shrunk case fails: the cause, where the errors lie, and what the failure depends on.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "generators/neighbours.h"
#include "properties/experiment.h"
#include "properties/region.h"

namespace quantcheck {

struct Diagnosis {
  std::optional<Cause> cause;
  const Hypothesis* hypothesis = nullptr;
  std::string explanation;
  std::set<std::pair<std::string, std::string>> cures;  // Each change's subject and value.
  std::vector<std::string> vanishes_with;               // The cures in words: "stride_w = 1".
  Region region;
};

// The cause, and a region of that one failure. `shrunk` holds a failure, here and below.
// `model` is what find_cause() gave.
Diagnosis diagnose(const Experiments& experiments, const Result& shrunk, const Hypothesis* model);

// Tries single changes, for those that make the failure vanish.
void find_cures(const Experiments& experiments, const Result& shrunk,
                std::span<const Change> changes, Diagnosis& diagnosis);

// Tries every single change and a few hundred cases further out, to learn the region.
void survey(const Experiments& experiments, const Result& shrunk, const Case& unshrunk,
            Diagnosis& diagnosis);

// Whether a failure looks like the diagnosed one, leaving aside its region.
bool fits_diagnosis(const Diagnosis& diagnosis, const Failure& diagnosed, const Result& result,
                    Rounding rounding);

// Where a mismatch lies: border, channels, batch items, groups, threads. Empty for other kinds.
std::string locate_errors(const Case& test, const Failure& failure);

}  // namespace quantcheck
