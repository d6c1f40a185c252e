// A finding's title says on one line what goes wrong, and then where.
#pragma once

#include "corpus/case_file.h"

namespace quantcheck {

// An example is "the input's zero point is dropped: depthwise with groups % 8 == 0". A file of an
// older release has no symptom, so its title starts with `note`.
std::string title_of(const Case& test, const FindingRecord& finding, std::string_view note = "");

inline std::string title_of(const CaseFile& file) {
  return title_of(file.test, record_of(file), file.note);
}

}  // namespace quantcheck
