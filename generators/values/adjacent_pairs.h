// The repair of adjacent pairs. It works down the depth, so each weight moves once, by the least
// amount that suits every row.
#pragma once

#include <vector>

#include "oracle/case.h"

namespace quantcheck {

// `weights` are the case's, as signed operands. They stay multiples of `granule`.
void repair_adjacent_pairs(const Case& test, std::vector<int16_t>& weights, int32_t granule);

}  // namespace quantcheck
