// Computes the sums of products of a conv, transposed conv or FC, in double precision with Eigen.
#pragma once

#include <vector>

#include "oracle/case.h"
#include "oracle/operators/layer/inner_loops.h"

namespace quantcheck {

// Lists the builds of the inner loops that this CPU can run, with the widest vectors first.
const std::vector<const InnerLoops*>& usable_inner_loops();

// Sets how many threads a large case may use. The default is 1.
void set_oracle_threads(int threads);

// Stops the C library from returning each large tensor's memory to the system, which would cost
// page faults on the next case.
void keep_freed_memory();

// Returns sum((x - zx) * (w - zw)) for every output, in channels-last order. The result is exact in
// any order of addition, because every partial sum of a valid case is an integer below 2^53.
std::vector<double> sums_of_products(const Case& test, const Tensor& input,
                                     const InnerLoops& loops = *usable_inner_loops().front());

}  // namespace quantcheck
