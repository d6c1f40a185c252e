// These functions turn a kernel's stop, or its wrong outputs, into a Failure.
#pragma once

#include "properties/check/verdict.h"

namespace quantcheck {

const Output& output_of(const Case& test, size_t call);
Values right_values(const Output& output, const Reference& reference);

// `how` completes the sentence "3 of 8 outputs ...".
Failure mismatch(Property property, std::string_view site, const std::string& how, size_t call,
                 const Values& got, const Values& expected, const std::vector<size_t>& wrong);

Failure failure_of(const Stop& stop);
// A stop is a failure unless the kernel has declined or refused the case, or the time is up.
void record_stop(const Stop& stop, Verdict& verdict);

// Judges one call's values, and adds the result to `verdict`.
void judge_call(const Case& test, size_t call, const Reference& reference, const Values& got,
                const Accuracy& accuracy, Verdict& verdict);
// Judges the last call of a run, or its stop.
Verdict judge_run(const Case& test, const Reference& reference, const RunOutput& ran,
                  const Accuracy& accuracy);

}  // namespace quantcheck
