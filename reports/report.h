// A run's results as people and programs read them.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "properties/outcome.h"
#include "properties/probe.h"

namespace quantcheck {

struct Style {
  bool colour = false;
  bool verbose = false;
  std::string program = "quantcheck";
  std::vector<std::string> replay_options;  // What a replay needs besides the file.
};

struct RunReport {
  std::string command;
  std::optional<uint64_t> seed;
  std::vector<KernelOutcome> kernels;
  std::vector<std::string> errors;
};

std::string replay_command(const Finding& finding, const KernelInfo& kernel, const Style& style);

std::string status_label(std::string_view word, Status status, const Style& style);
std::string finding_text(const Finding& finding, const KernelInfo& kernel, const Style& style);
std::string outcome_text(const KernelOutcome& outcome, const Style& style);
std::string summary_text(const RunReport& report);
std::string contract_text(const Contract& contract);
std::string probe_text(const KernelInfo& kernel, const ProbeResult& result);

std::string json_report(const RunReport& report, const Style& style);
std::string kernels_json(std::span<const KernelInfo> kernels);
std::string probe_json(std::span<const std::pair<KernelInfo, ProbeResult>> results);
std::string oracle_json(const Case& test);

std::string junit_report(const RunReport& report, const Style& style);

}  // namespace quantcheck
