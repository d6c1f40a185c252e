// The counts of one kernel's cases, which add up over runs, and what they say about a pass.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace quantcheck {

// The upper edge of each bin but the last, in output steps.
inline constexpr std::array kErrorEdges{0.0,  0.1,  0.2, 0.3, 0.4, 0.5,
                                        0.53, 0.75, 1.0, 2.0, 8.0, 32.0};
inline constexpr size_t kErrorBins = kErrorEdges.size() + 1;

using Counts = std::map<std::string, int64_t>;
void add_counts(Counts& total, const Counts& more);

struct Tally {
  int64_t cases = 0;  // That really ran.
  int64_t refused = 0;
  int64_t excluded = 0;        // By known findings.
  int64_t stepped_around = 0;  // By crashes and hangs found in this run.
  int64_t outputs = 0;
  int64_t clamped = 0;
  double seconds = 0;
  Counts paths;
  Counts refusals;
  Counts exclusions;                                  // By the known finding's file.
  std::array<int64_t, kErrorBins> error_histogram{};  // 8-bit cases by their largest error.

  double excluded_share() const;
  double clamped_share() const;
};

void add_tally(Tally& total, const Tally& more);

// Reasons not to trust a pass.
std::vector<std::string> doubts_about(const Tally& pass, bool is_fixed_set);
std::string why_nothing_ran(const Tally& tally, bool has_condition);

}  // namespace quantcheck
