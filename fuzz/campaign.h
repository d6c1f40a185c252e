// A campaign is a series of searches with the fuzzer's sources. A workdir keeps its inputs,
// findings and counts, so that it can be resumed.
#pragma once

#include "fuzz/workdir.h"
#include "properties/search/search.h"

namespace quantcheck {

struct Campaign {
  Report report;               // This covers the workdir's earlier runs too, and all their kernels.
  bool has_judged_all = true;  // This run has given every available kernel a verdict.
};

// With no cases or time in the options, the campaign runs until it is interrupted. The corpus gives
// seeds, and gets a copy of each finding unless this is a shard.
Campaign run_campaign(const std::vector<KernelInfo>& kernels, const Workdir& workdir,
                      const std::filesystem::path& corpus, SearchOptions options);

}  // namespace quantcheck
