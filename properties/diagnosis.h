// Why a shrunk case fails: the cause, where the errors lie, and what the failure depends on.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "properties/experiment.h"
#include "properties/region.h"

namespace quantcheck {

struct Diagnosis {
  std::optional<Cause> cause;
  const Hypothesis* hypothesis = nullptr;
  std::string explanation;
  std::vector<std::string> vanishes_with;  // Single changes: "stride_w = 1".
  Region region;
};

// `shrunk` holds a failure.
Diagnosis diagnose(const Experiments& experiments, const Result& shrunk, const Case& unshrunk);

// Whether a failure looks like the diagnosed one, leaving aside its region.
bool fits_diagnosis(const Diagnosis& diagnosis, const Failure& diagnosed, const Result& result,
                    Rounding rounding);

// Where a mismatch lies: border, channels, batch items, groups, threads. Empty for other kinds.
std::string locate_errors(const Case& test, const Failure& failure);

}  // namespace quantcheck
