// Gives every kernel its turns with the fuzzer, on all the jobs, until the budget ends.
#pragma once

#include "fuzz/ledger.h"

namespace quantcheck {

struct CampaignOptions : LedgerOptions {
  SliceOrder order;  // What all turns have in common.
  // With neither, it runs until it is interrupted.
  std::optional<Duration> time;
  std::optional<int64_t> cases;  // Per kernel.
  uint64_t seed = 1;
  int64_t shard = 0;
  int jobs = 1;
  std::function<void(const std::string& kernel, const FindingSummary&)> on_finding;
  std::function<void(const std::string& status)> on_progress;
};

// The result covers the workdir's earlier runs too, on every kernel that it has seen. A fault of
// the run itself, such as a full disk, ends it and is among the result's errors.
RunSummary run_campaign(const std::vector<KernelInfo>& kernels, const Workdir& workdir,
                        const CampaignOptions& options);

}  // namespace quantcheck
