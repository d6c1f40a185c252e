// Plans cases that are large in one respect, because kernels handle those differently from small
// ones.
#pragma once

#include <optional>

#include "generators/explore/explorer.h"

namespace quantcheck {

// Each of these grows a shape that the kernel has taken, and returns nullopt if the kernel takes no
// grown case. plan_past_cache() may first replace the dimensions with those of a real network, and
// keep only the shape's operator and choices.
std::optional<Plan> plan_past_cache(Random& random, const Ask& ask, const Contract& contract,
                                    const Explorer& explorer);
std::optional<Plan> plan_past_limit(Random& random, const Ask& ask, const Contract& contract,
                                    const Explorer& explorer);
// Plans a case that calls one small operator from 3 to a few hundred times.
std::optional<Plan> plan_long_sequence(Random& random, const Ask& ask, const Contract& contract,
                                       const Explorer& explorer);

}  // namespace quantcheck
