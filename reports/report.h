// A run's results as people and programs read them.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "properties/probe.h"
#include "reports/summary.h"

namespace quantcheck {

std::string status_label(std::string_view word, Status status, const Style& style);
std::string finding_text(const FindingSummary& finding, const Style& style);
std::string outcome_text(const KernelSummary& kernel, const Style& style);

std::string totals_text(const RunSummary& run);
std::string contract_text(const Contract& contract);
std::string probe_text(const KernelInfo& kernel, const ProbeResult& result);

std::string json_report(const RunSummary& run);
// Throws Error, naming the file.
RunSummary parse_report(std::string_view json, const std::string& file_name);
std::string kernels_json(std::span<const KernelInfo> kernels);
std::string probe_json(std::span<const std::pair<KernelInfo, ProbeResult>> results);
std::string oracle_json(const Case& test);

std::string junit_report(const RunSummary& run);
std::string html_report(const RunSummary& run);

}  // namespace quantcheck
