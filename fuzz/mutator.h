// The mutator changes one thing in a valid case and keeps the rest.
#pragma once

#include <optional>

#include "generators/case_shape.h"
#include "generators/edits/edits.h"
#include "generators/random.h"
#include "oracle/contract.h"
#include "oracle/operator.h"

namespace quantcheck {

// These two may leave the case invalid, or outside a contract.
void mutate(Random& random, const Contract& contract, Case& test);
void cross_over(Random& random, const Case& donor, Case& test);

// Sets the variable, unless the case would become invalid or take too much work.
void resize_if_small(const CaseShape& shape, Keep keep, Case& test);
void set_if_small(const Variable& variable, int64_t value, Keep keep, Case& test);

// True if the case's scales are in the range that the generators use. A correct kernel need not
// cope with a multiplier of 2^100.
bool has_usual_numbers(const Case& test);
// True if the case has usual numbers, and is small enough to run quickly.
bool is_fit_to_fuzz(const Case& test);

// Repairs the weights for the contract. Returns false if the case is invalid or not fit to fuzz.
bool repair(Case& test, const Contract& contract);

}  // namespace quantcheck
