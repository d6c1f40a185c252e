// The bound on float sums holds only while nothing overflows or underflows. This checks that.
#pragma once

#include <optional>
#include <string>

#include "oracle/reference.h"

namespace quantcheck {

// A kernel that sums in f16 gets only calls whose partial sums stay below this in any order.
inline constexpr double kMostF16Sum = 0x1p15;
// The bound of an f16 sum grows so fast with its nonzero terms that a long sum could be anything.
// Generated inputs give such a sum about this many.
inline constexpr int64_t kMostF16Terms = 8;

// Bounds every partial sum of the call's products, scaled or not. It leaves out the bias.
double largest_partial_sum(const Case& test, const Tensor& input);

// Says which number of the call could leave its type's range, if one could.
std::optional<std::string> find_float_range_breach(const Case& test, const Tensor& input,
                                                   const Reference& reference);

}  // namespace quantcheck
