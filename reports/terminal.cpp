#include <fmt/core.h>

#include <algorithm>

#include "oracle/describe.h"
#include "oracle/layout.h"
#include "reports/report.h"

namespace quantcheck {
namespace {

constexpr size_t kShownOutputs = 4;
constexpr size_t kShownItems = 10;

std::string row(std::string_view label, std::string_view text) {
  return text.empty() ? "" : fmt::format("    {:<10}{}\n", label, text);
}

std::string joined(const std::vector<std::string>& items, std::string_view separator,
                   size_t most = SIZE_MAX) {
  std::string text;
  for (size_t i = 0; i < items.size() && i < most; ++i)
    text.append(i == 0 ? "" : separator).append(items[i]);
  return items.size() > most ? fmt::format("{}{}and {} more", text, separator, items.size() - most)
                             : text;
}

std::string counts_text(const std::map<std::string, int64_t>& counts, size_t most) {
  std::vector<std::pair<std::string, int64_t>> sorted(counts.begin(), counts.end());
  std::ranges::stable_sort(sorted, std::greater(), [](const auto& entry) { return entry.second; });
  std::vector<std::string> items;
  items.reserve(sorted.size());
  for (const auto& [name, count] : sorted) items.push_back(fmt::format("{} ({})", name, count));
  return joined(items, ", ", most);
}

std::string wrong_outputs(const Finding& finding) {
  const Failure& failure = finding.failure;
  if (failure.wrong.empty()) return "";
  const bool is_earlier = failure.call < finding.test.earlier_calls.size();
  const Case test = is_earlier ? up_to_earlier_call(finding.test, failure.call) : finding.test;
  const Reference reference = reference_of(test);
  std::string text = is_earlier ? row("", fmt::format("in earlier call {}", failure.call)) : "";
  for (const size_t i :
       std::span(failure.wrong).first(std::min(failure.wrong.size(), kShownOutputs))) {
    const Shape place = to_layout(test, coordinates_of(static_cast<int64_t>(i), reference.shape));
    const bool unwritten = failure.property == Property::every_output_written;
    text += row("", fmt::format("{}: got {}, expected {:.10g} (exact {:.10g})", to_string(place),
                                unwritten ? "nothing" : fmt::format("{:.10g}", failure.got[i]),
                                failure.expected[i],
                                reference.in_steps(i, test.output) + test.output.zero_point));
  }
  return text;
}

std::string history(const Finding& finding) {
  if (!finding.reproducible) return ": seen once, and not again in a fresh worker";
  std::string text = finding.intermittent ? ": comes and goes" : "";
  if (finding.unshrunk_values == value_count(finding.test) && finding.duplicates == 0) return text;
  text += fmt::format("{} shrunk from {} values to {}", text.empty() ? ":" : ";",
                      finding.unshrunk_values, value_count(finding.test));
  return finding.duplicates == 0 ? text
                                 : text + fmt::format("; {} more like it", finding.duplicates);
}

std::string statistics(const KernelOutcome& o) {
  std::string text = fmt::format("{} cases in {:.1f} s, {:.0f}% of outputs clamped", o.cases,
                                 o.seconds, 100 * o.clamped_share());
  if (o.excluded > 0) text += fmt::format(", {:.1f}% excluded as known", 100 * o.excluded_share());
  if (o.refused > 0) text += fmt::format(", {} refused", o.refused);
  if (o.stepped_around > 0) text += fmt::format(", {} stepped around", o.stepped_around);
  return text;
}

std::string coverage_text(const KernelOutcome& o, bool verbose) {
  std::vector<std::string> covered;
  std::vector<std::string> missed;
  for (const auto& [name, count] : o.coverage.counts()) {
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

std::string replay_command(const Finding& finding, const KernelInfo& kernel, const Style& style) {
  const std::string file = finding.file.string();
  std::string command = shell_quote(style.program) + " replay " +
                        shell_quote(file.starts_with('-') ? "./" + file : file);
  if (!kernel.launch.plugin.empty()) command += " --kernel " + shell_quote(kernel.name);
  for (const std::string& option : style.replay_options) command += " " + shell_quote(option);
  return command;
}

std::string status_label(std::string_view word, Status status, const Style& style) {
  constexpr int kColours[] = {32, 31, 33};
  if (!style.colour) return fmt::format("{:<5}", word);
  return fmt::format("\x1b[1;{}m{:<5}\x1b[0m", kColours[static_cast<size_t>(status)], word);
}

std::string finding_text(const Finding& finding, const KernelInfo& kernel, const Style& style) {
  const Failure& failure = finding.failure;
  const Diagnosis& diagnosis = finding.diagnosis;
  std::string text = fmt::format("  {} ({}){}\n", name_of(failure.kind), name_of(failure.property),
                                 history(finding));
  text += row("case", describe(finding.test)) + row("path", finding.path);
  text += row("failure", failure.detail) + wrong_outputs(finding);
  if (diagnosis.cause)
    text += row("cause", fmt::format("{}: {}", name_of(*diagnosis.cause), diagnosis.explanation));
  const bool differs =
      !finding.unshrunk_location.empty() && finding.unshrunk_location != finding.location;
  text +=
      row("errors", finding.location +
                        (differs ? fmt::format(" (as found: {})", finding.unshrunk_location) : ""));
  text += row("passes if",
              joined(diagnosis.vanishes_with, "; ", style.verbose ? SIZE_MAX : kShownItems));
  text += row("fails if", finding.condition == "true" ? "" : finding.condition);
  return finding.file.empty() ? text : text + row("replay", replay_command(finding, kernel, style));
}

std::string outcome_text(const KernelOutcome& outcome, const Style& style) {
  constexpr std::string_view kWords[] = {"PASS", "FAIL", "SKIP"};
  const Status status = outcome.status();
  std::string text = fmt::format(
      "{} {}: {}\n", status_label(kWords[static_cast<size_t>(status)], status, style),
      outcome.kernel.name, status == Status::skipped ? outcome.skipped : statistics(outcome));
  if (status != Status::skipped) text += coverage_text(outcome, style.verbose);
  for (const std::string& note : outcome.notes) text += row("note", note);
  for (const std::string& warning : outcome.warnings) text += row("warning", warning);
  for (const Finding& finding : outcome.findings)
    text += finding_text(finding, outcome.kernel, style);
  return text;
}

std::string summary_text(const RunReport& report) {
  int64_t cases = 0;
  size_t findings = 0;
  for (const KernelOutcome& outcome : report.kernels) {
    cases += outcome.cases;
    findings += outcome.findings.size();
  }
  const auto count = [&](Status status) {
    return std::ranges::count(report.kernels, status, &KernelOutcome::status);
  };
  return fmt::format("Kernels passed: {}, failed: {}, skipped: {}. Cases: {}. Findings: {}.{}\n",
                     count(Status::passed), count(Status::failed), count(Status::skipped), cases,
                     findings, report.seed ? fmt::format(" Seed: {}.", *report.seed) : "");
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
