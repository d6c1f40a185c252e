// Measures the contract of a kernel, whatever it declares.
#pragma once

#include <optional>
#include <vector>

#include "properties/harness/harness.h"

namespace quantcheck {

struct ProbeResult {
  Contract contract;  // The reuse flags and the alignment are as declared.
  std::vector<Rounding>
      roundings;             // Every model that fits; the contract names one only if it is alone.
  double largest_error = 0;  // In steps.
  int64_t cases = 0;
  int64_t unexplained = 0;  // Cases that fail under the contract measured: faults, not habits.
  std::string failure;      // The first of them.
  std::string shortfall;    // Why too few cases ran to measure anything.
};

inline constexpr int64_t kDefaultProbeCases = 2000;

ProbeResult probe(const KernelInfo& kernel, const Settings& settings, uint64_t seed = 1,
                  int64_t cases = kDefaultProbeCases);

}  // namespace quantcheck
