// Renders a run's results for the terminal, as JSON, as JUnit XML and as HTML.
#pragma once

#include <span>
#include <string>

#include "properties/measure/probe.h"
#include "properties/record.h"

namespace quantcheck {

struct Style {
  bool colour = false;
  bool verbose = false;
};

std::string status_label(std::string_view word, Status status, const Style& style);
std::string finding_text(const Finding& finding, const Style& style);
// Describes one kernel, without the findings for which `is_in_sight` is true. The text is empty for
// a skipped kernel that has no note or warning, since skips_text() covers those.
std::string outcome_text(const KernelReport& kernel, const Style& style,
                         const std::function<bool(const Finding&)>& is_in_sight = nullptr);

std::string index_text(const Report& run, const Style& style);
std::string skips_text(const Report& run, const Style& style);
std::string totals_text(const Report& run);
std::string contract_text(const Contract& contract);
std::string probe_text(const KernelInfo& kernel, const ProbeResult& result);

std::string json_report(const Report& run);
// Throws an Error that names the file if the text is not a valid report.
Report parse_report(std::string_view json, const std::string& file_name);
std::string kernels_json(std::span<const KernelInfo> kernels);
std::string probe_json(std::span<const std::pair<KernelInfo, ProbeResult>> results);
std::string oracle_json(const Case& test);

// Returns true if the text is a report that some command wrote, in any format.
bool is_report(std::string_view text);

std::string junit_report(const Report& run);
std::string html_report(const Report& run);

}  // namespace quantcheck
