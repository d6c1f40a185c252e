// Generates cases for kernels until the budget ends, and triages the ones that fail.
#pragma once

#include "properties/search/source.h"
#include "properties/triage/finding_store.h"

namespace quantcheck {

inline constexpr int64_t kDefaultCases = 1000;

struct SearchOptions {
  uint64_t seed = 1;
  // Each kernel gets this many cases. With no count and no time, it gets kDefaultCases, or all the
  // cases of a suite.
  std::optional<int64_t> cases;
  std::optional<Duration> time;
  int jobs = 1;
  int64_t shard = 0;
  int64_t shards = 1;
  Settings settings;
  std::optional<Suite> suite;
  std::vector<NodeResult> nodes;   // If the suite is a model's, these are the model's nodes.
  std::vector<SavedCase> stored;   // The findings of earlier runs. They are not saved again.
  std::vector<SavedCase> records;  // Failures that an earlier run has not triaged.
  // Whether a stored finding counts against the kernel until it is shown to be fixed.
  std::function<bool(const std::filesystem::path&, const std::string& kernel)> is_open;
  FindingStore::Folders folders;
  Origin origin;
  bool stops_at_first = false;  // The first finding ends the search of every kernel.
  std::function<std::unique_ptr<Guide>(Harness&)> guide;
  std::function<void(const KernelReport&)> on_progress;
  // This is called for the first failure of each signature, before it is shrunk.
  std::function<void(const KernelReport&, const Failure&)> on_failure;
  // This is called when a finding is first saved.
  std::function<void(const std::string& kernel, const Finding&)> on_finding;
  // This is called when trouble, such as a lost runner, ends a kernel's search.
  std::function<void(const std::string&)> on_trouble;
  // This is called with each finished report, in the order of the kernels.
  std::function<void(const KernelReport&)> on_done;
};

// The same seed and number of cases give the same cases with any number of jobs, and the same
// findings unless those are flaky or depend on what a process has run. Trouble with one kernel,
// such as a lost runner, ends that kernel's search and is among the report's errors.
Report search(const std::vector<KernelInfo>& kernels, const SearchOptions& options);

bool has_compared_outputs(const Report& report);

// Adds an error if a baseline was named, but the run has compared nothing with it and has no
// finding.
void require_comparison(const std::string& baseline, bool has_compared, Report& report);

// Adds an error for each kernel that ran no case. A suite or a condition need not concern every
// kernel, and with `stops_at_first` some get no turn, so then one kernel with a verdict is enough.
// This also calls require_comparison().
void require_cases(std::span<const KernelInfo> kernels, const SearchOptions& options,
                   Report& report);

}  // namespace quantcheck
