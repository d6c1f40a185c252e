// Finds the clauses of qc_kernel.accuracy that explain a kernel's wrong outputs.
#pragma once

#include <span>

#include "properties/triage/hypothesis.h"

namespace quantcheck {

// Returns the condition under which one set of clauses is fitted. Kernels compute each operator in
// its own way, and often take another way for s16.
std::string accuracy_scope_of(const Case& test);

// An error that seldom passes the usual 0.53 steps passes this tolerance often, so a few runs are
// enough to measure it.
inline constexpr double kFittingTolerance = 0.501;

// Returns the tightest clauses under which all the runs pass, without their conditions. The runs
// must be of one operator without weights. Returns nothing if no plausible declaration explains
// them, which means that the kernel has a bug.
std::optional<std::vector<std::string>> fit_accuracy(std::span<const Observation> runs,
                                                     Rounding rounding);

}  // namespace quantcheck
