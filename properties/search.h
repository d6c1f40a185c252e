// Generates cases for a kernel until the budget ends, and triages the ones that fail.
#pragma once

#include <atomic>
#include <filesystem>
#include <functional>
#include <optional>

#include "generators/suites.h"
#include "properties/outcome.h"

namespace quantcheck {

inline constexpr int64_t kDefaultCases = 1000;

struct SearchOptions {
  uint64_t seed = 1;
  // With neither: kDefaultCases, or a suite's whole grid.
  std::optional<int64_t> cases;
  std::optional<Duration> time;
  int jobs = 1;
  int64_t shard = 0;
  int64_t shards = 1;
  std::optional<Duration> timeout;
  std::optional<Suite> suite;
  std::optional<Condition> where;
  std::vector<KnownFinding> known;
  std::optional<std::filesystem::path>
      corpus;  // Where findings are saved, as soon as they are made.
  bool stop_at_first = false;
  const std::atomic<bool>* interrupted = nullptr;
  std::function<void(const KernelOutcome&)> on_progress;
};

// The same seed and number of cases give the same cases with any number of jobs, and the same
// findings unless the kernel has a race.
KernelOutcome search(const KernelInfo& kernel, const SearchOptions& options);

// Shares the jobs and the time among the kernels. `on_done` is called for each in turn.
std::vector<KernelOutcome> search_all(
    const std::vector<KernelInfo>& kernels, const SearchOptions& options,
    const std::function<void(const KernelOutcome&)>& on_done = {});

}  // namespace quantcheck
