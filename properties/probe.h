// Measures the contract of a kernel, whatever it declares.
#pragma once

#include <optional>
#include <vector>

#include "corpus/known.h"
#include "properties/worker.h"

namespace quantcheck {

struct ProbeResult {
  Contract contract;  // The reuse flags and the alignment are as declared.
  std::vector<Rounding>
      roundings;             // Every model that fits; the contract names one only if it is alone.
  double largest_error = 0;  // In steps.
  int64_t cases = 0;
  int64_t unexplained = 0;  // Cases that fail under every contract: faults, not habits.
};

struct ProbeOptions {
  uint64_t seed = 1;
  int64_t cases = 2000;
  std::optional<Duration> timeout;
  std::vector<KnownFinding> known;
};

// Throws Error if the kernel gets no case right.
ProbeResult probe(const KernelInfo& kernel, const ProbeOptions& options);

}  // namespace quantcheck
