// The summary of a report: one line for each bug, and one for each reason why kernels were skipped.
#pragma once

#include "properties/record.h"

namespace quantcheck {

struct IndexLine {
  enum class State : uint8_t { fresh, fixed, known };

  State state;
  std::string title;
  Lines kernels;
  std::string file;
  // Only a new bug has a finding. The pointer leads into the report.
  const Finding* finding = nullptr;
};
Names names_of(IndexLine::State);

// New bugs come first, in order of harm: memory errors and crashes, wrong values on ordinary
// layers, hangs and errors, and last the bugs that need extreme values.
std::vector<IndexLine> index_of(const Report& run);

// Returns each reason for a skip, with the kernels that it applies to.
std::vector<std::pair<std::string, Lines>> skips_of(const Report& run);

}  // namespace quantcheck
