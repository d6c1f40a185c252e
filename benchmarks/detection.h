// Measures how well the search finds the planted bugs.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "properties/search/search.h"

namespace quantcheck {

struct Detection {
  std::optional<int64_t> cases_until_found;
  size_t findings = 0;
  int wrong_causes = 0;  // This counts over all findings.
  // The remaining fields describe the first finding.
  int64_t values = 0;
  std::string cause;  // The cause is empty if none was named.
  bool is_mismatch = false;
  bool has_sums = false;
};

// Returns CAUSE from the name planted/CAUSE/WHAT.
std::string planted_class(const KernelInfo& kernel);
bool has_one_planted_fault(const KernelInfo& kernel);

// Searches from an empty corpus, and returns the report and the files that were saved.
std::pair<Report, std::vector<SavedCase>> search_afresh(const std::vector<KernelInfo>& kernels,
                                                        SearchOptions options);

Detection detect(const KernelInfo& kernel, SearchOptions options);

struct Entries {
  size_t files = 0;
  // For each planted bug, this counts the entries whose main case shows the bug, and then the
  // variants that show it.
  std::map<std::string, std::pair<int, int>> by_fault;
};
// Searches the three builds of planted/library-N together, and finds out which bug each saved case
// shows.
Entries count_entries(const std::string& library, const SearchOptions& options);

}  // namespace quantcheck
