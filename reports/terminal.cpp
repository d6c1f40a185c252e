#include <fmt/core.h>

#include <algorithm>

#include "reports/report.h"
#include "reports/text.h"

namespace quantcheck {
namespace {

constexpr size_t kShownItems = 10;

std::string row(std::string_view label, std::string_view text) {
  return text.empty() ? "" : fmt::format("    {:<10}{}\n", label, printable(text));
}

std::string coverage_text(const KernelSummary& o, bool verbose) {
  std::vector<std::string> covered;
  std::vector<std::string> missed;
  for (const auto& [name, count] : o.coverage()) {
    if (count == 0) missed.emplace_back(name);
    if (count > 0) covered.push_back(fmt::format("{} ({})", name, count));
  }
  std::string text;
  if (o.paths.size() > 1 || verbose)
    text += row("paths", counts_text(o.paths, verbose ? SIZE_MAX : 6));
  text += row("not run", joined(missed, ", ", verbose ? SIZE_MAX : kShownItems));
  if (!verbose) return text;
  return text + row("covered", joined(covered, ", ")) +
         row("refused", counts_text(o.refusals, SIZE_MAX)) +
         row("excluded", counts_text(o.exclusions, SIZE_MAX));
}

}  // namespace

std::string status_label(std::string_view word, Status status, const Style& style) {
  constexpr int kColours[] = {32, 31, 33};
  if (!style.colour) return fmt::format("{:<5}", word);
  return fmt::format("\x1b[1;{}m{:<5}\x1b[0m", kColours[static_cast<size_t>(status)], word);
}

std::string finding_text(const FindingSummary& finding, const Style& style) {
  std::string text =
      fmt::format("  {} ({}){}{}\n", name_of(finding.kind), name_of(finding.property),
                  finding.history.empty() ? "" : ": ", finding.history);
  text += row("found in", finding.origin) + row("case", finding.case_text);
  text += row("path", finding.path) + row("failure", finding.failure);
  for (const std::string& line : finding.wrong_outputs) text += row("", line);
  if (!finding.cause.empty()) text += row("cause", finding.cause + ": " + finding.explanation);
  text += row("errors", finding.location);
  text += row("passes if", joined(finding.passes_if, "; ", style.verbose ? SIZE_MAX : kShownItems));
  text += row("fails if", finding.condition == "true" ? "" : finding.condition);
  return text + row("replay", finding.replay);
}

std::string outcome_text(const KernelSummary& kernel, const Style& style) {
  constexpr std::string_view kWords[] = {"PASS", "FAIL", "SKIP"};
  const Status status = kernel.status();
  std::string text =
      fmt::format("{} {}: {}\n", status_label(kWords[static_cast<size_t>(status)], status, style),
                  printable(kernel.name), printable(statistics_text(kernel)));
  if (status != Status::skipped) text += coverage_text(kernel, style.verbose);
  for (const std::string& note : kernel.notes) text += row("note", note);
  for (const std::string& warning : kernel.warnings) text += row("warning", warning);
  for (const FindingSummary& finding : kernel.findings) text += finding_text(finding, style);
  return text;
}

std::string totals_text(const RunSummary& run) {
  int64_t cases = 0;
  size_t findings = 0;
  for (const KernelSummary& kernel : run.kernels) {
    cases += kernel.cases;
    findings += kernel.findings.size();
  }
  const auto count = [&](Status status) {
    return std::ranges::count(run.kernels, status, &KernelSummary::status);
  };
  return fmt::format("Kernels passed: {}, failed: {}, skipped: {}. Cases: {}. Findings: {}.{}\n",
                     count(Status::passed), count(Status::failed), count(Status::skipped), cases,
                     findings, run.seed ? fmt::format(" Seed: {}.", *run.seed) : "");
}

std::string contract_text(const Contract& contract) {
  std::string text = fmt::format("rounding {}, saturation {}", name_of(contract.rounding),
                                 name_of(contract.saturation));
  if (contract.even_weights) text += ", even weights";
  if (contract.narrow_weights) text += ", narrow weights";
  if (contract.overread_bytes > 0) text += fmt::format(", over-read {}", contract.overread_bytes);
  if (contract.alignment > 1) text += fmt::format(", alignment {}", contract.alignment);
  return text;
}

std::string probe_text(const KernelInfo& kernel, const ProbeResult& result) {
  std::vector<std::string> models;
  models.reserve(result.roundings.size());
  for (const Rounding model : result.roundings) models.emplace_back(name_of(model));
  std::string text = fmt::format("{}: {} cases\n", kernel.name, result.cases);
  text += row("measured", contract_text(result.contract)) +
          row("declared", contract_text(kernel.contract));
  text +=
      row("rounding", fmt::format("largest error {:.5f} steps; fits {}", result.largest_error,
                                  models.empty() ? "no model exactly" : joined(models, " and ")));
  if (result.unexplained == 0) return text;
  return text + row("warning", fmt::format("{} cases fail under every contract; `check` shows why",
                                           result.unexplained));
}

}  // namespace quantcheck
