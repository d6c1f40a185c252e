// The sums of products of a conv, transposed conv or FC, in double precision on Eigen.
#pragma once

#include <vector>

#include "oracle/case.h"

namespace quantcheck {

// sum((x - zx) * (w - zw)) for every output, channels last. The result is exact in any order of
// addition: a valid case keeps every partial sum an integer below 2^53.
std::vector<double> sums_of_products(const Case& test, const Tensor& input);

}  // namespace quantcheck
