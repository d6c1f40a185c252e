// The sums of products of a conv, transposed conv or FC, in double precision on Eigen.
#pragma once

#include <vector>

#include "oracle/case.h"
#include "oracle/operators/layer/inner_loops.h"

namespace quantcheck {

// The builds of the inner loops that this CPU can run, the widest first.
const std::vector<const InnerLoops*>& usable_inner_loops();

// How many threads a large case may use; 1 at first.
void set_oracle_threads(int threads);

// Stops the C library from handing each large tensor back to the system, and faulting it in again.
void keep_freed_memory();

// sum((x - zx) * (w - zw)) for every output, channels last. The result is exact in any order of
// addition: a valid case keeps every partial sum an integer below 2^53.
std::vector<double> sums_of_products(const Case& test, const Tensor& input,
                                     const InnerLoops& loops = *usable_inner_loops().front());

}  // namespace quantcheck
