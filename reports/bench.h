// The timings of `bench`, side by side.
#pragma once

#include "properties/measure/bench.h"

namespace quantcheck {

// Returns the speed-up over the kernel's baseline, or nothing unless both were timed.
std::optional<double> speed_up_of(const Timing& timing);

std::string bench_text(const BenchRow& row);
// Returns a table that compares each kernel with the fastest one on each of its cases.
std::string comparison_text(std::span<const BenchRow> rows);
std::string bench_json(std::span<const BenchRow> rows);

}  // namespace quantcheck
