// What a kernel's stop or its outputs say, as part of a verdict.
#pragma once

#include "properties/check/verdict.h"
#include "worker/worker.h"

namespace quantcheck {

void fail(Verdict& verdict, Failure failure);
void mark(Verdict& verdict, std::initializer_list<Property> properties);

const Output& output_of(const Case& test, size_t call);
Values right_values(const Output& output, const Reference& reference);

Failure failure_of(const Stop& stop);
// Not every stop is a failure.
void record_stop(const Stop& stop, Verdict& verdict);

// Judges one call's values, and adds the result to `verdict`.
void judge_call(const Case& test, size_t call, const Reference& reference, const Values& got,
                Rounding rounding, Verdict& verdict);

}  // namespace quantcheck
