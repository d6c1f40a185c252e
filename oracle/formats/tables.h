// Gives the values of the types whose codes are looked up in a table.
#pragma once

#include <span>

#include "oracle/types.h"

namespace quantcheck {

// Returns the value of each code. A code that stands for no finite number has a NaN.
std::span<const float> table_of(DType type);

// Lists the codes of the finite values, from the least value to the greatest.
std::span<const int32_t> codes_by_value(DType type);

// Of two codes that are equally near, this picks the one with the smaller magnitude.
int32_t nearest_code(DType type, double value);

// These two also serve integer types. The first gives the greatest magnitude of a code's value, and
// the second gives the distance from the least value to the greatest.
double largest_value(DType type);
double value_span(DType type);

}  // namespace quantcheck
