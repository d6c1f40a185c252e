// Measures the search on the planted faults.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "properties/search/search.h"

namespace quantcheck {

struct Detection {
  std::optional<int64_t> cases_until_found;
  size_t findings = 0;
  int wrong_causes = 0;  // Over all findings.
  // Of the first finding:
  int64_t values = 0;
  std::string cause;  // Empty for none.
  bool is_mismatch = false;
  bool has_sums = false;
};

// The middle part of planted/CAUSE/WHAT.
std::string planted_class(const KernelInfo& kernel);
bool has_one_planted_fault(const KernelInfo& kernel);

// Searches from an empty corpus, and gives the files that were saved.
std::pair<Report, std::vector<SavedCase>> search_afresh(const std::vector<KernelInfo>& kernels,
                                                        SearchOptions options);

Detection detect(const KernelInfo& kernel, SearchOptions options);

struct Entries {
  size_t files = 0;
  // For each planted fault, the entries whose own case it fails, and the variants that it fails.
  std::map<std::string, std::pair<int, int>> by_fault;
};
// Of planted/library-N, whose builds are searched together.
Entries count_entries(const std::string& library, const SearchOptions& options);

}  // namespace quantcheck
