// Changes one thing in a valid case and keeps the rest.
#pragma once

#include <optional>

#include "generators/edits.h"
#include "generators/random.h"
#include "oracle/contract.h"
#include "oracle/operators/geometry.h"

namespace quantcheck {

// These two may leave the case invalid, or outside a contract.
void mutate(Random& random, const Contract& contract, Case& test);
void cross_over(Random& random, const Case& donor, Case& test);

// Does nothing if the geometry is invalid, or too much work.
void resize_if_small(Case& test, const Geometry& geometry, Keep keep = Keep::start);

// Whether the case has scales in the range that the generators use. A correct kernel need not cope
// with a multiplier of 2^100.
bool has_usual_numbers(const Case& test);
// That, and it is small enough to run quickly.
bool is_fit_to_fuzz(const Case& test);

// Repairs the weights for the contract. False if the case is invalid or not fit to fuzz.
bool repair(Case& test, const Contract& contract);

}  // namespace quantcheck
