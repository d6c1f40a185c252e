// A finding on one line: what goes wrong, and then where.
#pragma once

#include "corpus/case_file.h"

namespace quantcheck {

// "the input's zero point is dropped: depthwise with groups % 8 == 0". `note` is the failure's
// detail, and then the cause's explanation, as a case file has them.
std::string title_of(const Case& test, const FindingRecord& finding, std::string_view note);

inline std::string title_of(const CaseFile& file) {
  return title_of(file.test, file.finding.value_or(FindingRecord{}), file.note);
}

}  // namespace quantcheck
