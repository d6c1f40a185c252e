// Repairs the weights so that no two adjacent products overflow int16.
#pragma once

#include <vector>

#include "oracle/case.h"

namespace quantcheck {

// `weights` holds the case's weights as s8 operands. They stay multiples of `granule`.
void repair_adjacent_pairs(const Case& test, std::vector<int16_t>& weights, int32_t granule);

}  // namespace quantcheck
