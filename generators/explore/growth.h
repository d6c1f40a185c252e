// Cases that are large in one respect, which kernels handle in other ways than small ones.
#pragma once

#include <optional>

#include "generators/explore/explorer.h"

namespace quantcheck {

// One of the sets that kernels keep in a cache grows to between 128 KiB and 2 MiB: the image, the
// rows under a line of outputs, the weights or the sums. The window, the kind of grouping and the
// remainders of the channels stay. Nothing if that would take too much work, or over 8 MiB in all.
std::optional<Geometry> outgrow_cache(Random& random, Geometry geometry);

// One dimension, or a product of them such as the bytes of a row, goes just past 2^8, 2^15 or 2^16,
// where a narrow count or offset wraps. The other extents become small, so it takes little work.
std::optional<Geometry> pass_narrow_limit(Random& random, Geometry geometry);

// Each changes a recipe that the kernel has taken, and gives nothing if no such case is taken.
// A layer that outgrows the cache may be a network's, with the recipe's operator and habits.
std::optional<Plan> plan_past_cache(Random& random, const Ask& ask, const Contract& contract,
                                    const Explorer& explorer);
std::optional<Plan> plan_past_limit(Random& random, const Ask& ask, const Contract& contract,
                                    const Explorer& explorer);
// From 3 to a few hundred calls of one small operator.
std::optional<Plan> plan_long_sequence(Random& random, const Ask& ask, const Contract& contract,
                                       const Explorer& explorer);

}  // namespace quantcheck
