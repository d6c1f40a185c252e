// Pieces of text that the formats share.
#pragma once

#include "properties/record.h"
#include "worker/connection.h"

namespace quantcheck {

// Joins up to `most` items, and says how many more there are.
std::string joined(const std::vector<std::string>& items, std::string_view separator,
                   size_t most = SIZE_MAX);
std::string statistics_text(const KernelReport& kernel);

// A labelled piece of a report, which the terminal and the HTML page each lay out in their own way.
// Empty lines are left out. A row with an empty label continues the row before it.
struct ReportRow {
  std::string_view label;
  Lines lines;
  bool is_code = false;
};

std::vector<ReportRow> finding_rows(const Finding& finding, bool is_verbose);
std::vector<ReportRow> coverage_rows(const KernelReport& kernel);
// Returns how a model's nodes and layers ran on the kernel, and then its notes and warnings.
std::vector<ReportRow> remark_rows(const KernelReport& kernel, bool is_verbose);

// Replaces what XML cannot hold, such as control characters and broken UTF-8, which a kernel's text
// may contain.
std::string markup_text(std::string_view text);
// Escapes text for HTML, either between tags or in an attribute.
std::string escape_markup(std::string_view text);

}  // namespace quantcheck
