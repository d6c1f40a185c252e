// Measures the search on the planted faults.
#pragma once

#include <optional>
#include <string>

#include "properties/search/search.h"

namespace quantcheck {

struct Detection {
  std::optional<int64_t> cases_until_found;
  size_t findings = 0;
  int64_t values = 0;  // Of the first finding, shrunk.
  std::string cause;   // Of the first finding; empty for none.
  bool is_mismatch = false;
  int wrong_causes = 0;  // Over all findings.
};

// The middle part of planted/CAUSE/WHAT.
std::string planted_class(const KernelInfo& kernel);
bool has_one_planted_fault(const KernelInfo& kernel);

Detection detect(const KernelInfo& kernel, SearchOptions options);

}  // namespace quantcheck
