// Measures the contract of a kernel, whatever it declares.
#pragma once

#include <vector>

#include "properties/harness/harness.h"

namespace quantcheck {

struct ProbeResult {
  Contract contract;  // The reuse flags and the alignment are as declared.
  // These are all the models that fit. The contract names one only if no other fits.
  std::vector<Rounding> roundings;
  double largest_error = 0;  // This is in steps of the output's scale.
  double largest_excused =
      0;  // The measured accuracy allows an error of this many steps that was seen.
  int64_t cases = 0;
  int64_t layers = 0;       // These cases have weights, and only they can show a rounding model.
  int64_t unexplained = 0;  // These cases fail even under the measured contract, so they are bugs.
  std::string failure;      // This describes the first unexplained case.
  std::string shortfall;    // Why too few cases ran to measure anything.
};

inline constexpr int64_t kDefaultProbeCases = 2000;

ProbeResult probe(const KernelInfo& kernel, const Settings& settings, uint64_t seed = 1,
                  int64_t cases = kDefaultProbeCases);

}  // namespace quantcheck
