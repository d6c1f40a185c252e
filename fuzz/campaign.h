// A search with the fuzzer's sources, whose inputs, findings and counts last in a workdir.
#pragma once

#include "fuzz/workdir.h"
#include "properties/search/search.h"

namespace quantcheck {

struct Campaign {
  Report report;  // Covers the workdir's earlier runs too, on every kernel that it has seen.
  bool has_judged_all = true;  // In this run, of the kernels that are available.
};

// With no cases or time in the options, it runs until it is interrupted. The corpus gives seeds,
// and gets a copy of each finding unless this is a shard.
Campaign run_campaign(const std::vector<KernelInfo>& kernels, const Workdir& workdir,
                      const std::filesystem::path& corpus, SearchOptions options);

}  // namespace quantcheck
