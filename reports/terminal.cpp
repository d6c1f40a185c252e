#include <fmt/format.h>

#include <algorithm>

#include "reports/index.h"
#include "reports/report.h"
#include "reports/text.h"

namespace quantcheck {
namespace {

constexpr size_t kShownItems = 10;

std::string row(std::string_view label, std::string_view text) {
  return text.empty() ? "" : fmt::format("    {:<10}{}\n", label, printable(text));
}

std::string rows(std::string_view label, const Lines& lines) {
  std::string text;
  for (const std::string& line : lines) text += row(text.empty() ? label : "", line);
  return text;
}

std::string coverage_text(const KernelReport& o, bool verbose) {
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

std::string finding_text(const Finding& finding, const Style& style) {
  const size_t most = style.verbose ? SIZE_MAX : kShownItems;
  std::string text = finding.title.empty() ? "" : fmt::format("  {}\n", printable(finding.title));
  text += row("kind", fmt::format("{} ({}){}{}", name_of(finding.kind), name_of(finding.property),
                                  finding.history.empty() ? "" : ": ", finding.history));
  text += row("found in", finding.origin) + row("case", finding.case_text);
  if (finding.kernels.size() > 1) text += row("kernels", joined(finding.kernels, ", "));
  text += row("path", finding.path) + row("failure", finding.failure);
  text += rows("", finding.wrong_outputs) + rows("stack", stack_lines(finding, most)) +
          rows("output", finding.output);
  if (!finding.cause.empty()) text += row("cause", finding.cause + ": " + finding.explanation);
  text +=
      rows("sums", finding.sums) + row("advice", finding.advice) + row("errors", finding.location);
  text += row("fails if", finding.condition == "true" ? "" : finding.condition);
  text += row("", finding.condition_test) + row("passes if", joined(finding.passes_if, "; ", most));
  return text + rows("variants", finding.variants) + row("replay", finding.replay);
}

std::string outcome_text(const KernelReport& kernel, const Style& style) {
  constexpr std::string_view kWords[] = {"PASS", "FAIL", "SKIP"};
  const Status status = kernel.status();
  if (status == Status::skipped && kernel.cases == 0 && kernel.notes.empty() &&
      kernel.warnings.empty())
    return "";
  std::string text =
      fmt::format("{} {}: {}\n", status_label(kWords[static_cast<size_t>(status)], status, style),
                  printable(kernel.name), printable(statistics_text(kernel)));
  if (status != Status::skipped) text += coverage_text(kernel, style.verbose);
  const size_t most = style.verbose ? SIZE_MAX : kShownItems;
  if (kernel.cases > 0) {
    text += row("as it is", layers_text(kernel, LayerRun::as_it_is, most)) +
            row("variant", layers_text(kernel, LayerRun::as_a_variant, most)) +
            row("no form", layers_text(kernel, LayerRun::not_at_all, most));
  }
  for (const std::string& note : kernel.notes) text += row("note", note);
  for (const std::string& warning : kernel.warnings) text += row("warning", warning);
  for (const Finding& finding : kernel.findings) {
    text += finding.is_shown_under(kernel.name)
                ? finding_text(finding, style)
                : row("has too",
                      fmt::format("{}, shown under {}", finding.file, finding.kernels.front())) +
                      row("fails if", finding.condition == "true" ? "" : finding.condition);
  }
  return text;
}

std::string index_text(const Report& run, const Style& style) {
  constexpr std::pair<std::string_view, Status> kLabels[] = {
      {"NEW", Status::failed}, {"FIXED", Status::passed}, {"KNOWN", Status::skipped}};
  std::string text;
  for (const IndexLine& line : index_of(run)) {
    const auto& [word, status] = kLabels[static_cast<size_t>(line.state)];
    text += fmt::format("  {} {}\n", status_label(word, status, style),
                        printable(fmt::format(
                            "{} [{}] {}", line.title,
                            joined(line.kernels, ", ", style.verbose ? SIZE_MAX : 2), line.file)));
  }
  return text.empty() ? "" : "Faults:\n" + text;
}

std::string skips_text(const Report& run, const Style& style) {
  std::string text;
  for (const auto& [reason, kernels] : skips_of(run))
    text += fmt::format("{} {}\n", status_label("SKIP", Status::skipped, style),
                        printable(joined(kernels, ", ") + ": " + reason));
  return text;
}

std::string totals_text(const Report& run) {
  int64_t cases = 0;
  for (const KernelReport& kernel : run.kernels) cases += kernel.cases;
  const auto count = [&](Status status) {
    return std::ranges::count(run.kernels, status, &KernelReport::status);
  };
  return fmt::format("Kernels passed: {}, failed: {}, skipped: {}. Cases: {}. Findings: {}.{}\n",
                     count(Status::passed), count(Status::failed), count(Status::skipped), cases,
                     run.count_faults(), run.seed ? fmt::format(" Seed: {}.", *run.seed) : "");
}

std::string contract_text(const Contract& contract) {
  std::string text = fmt::format("rounding {}, saturation {}", name_of(contract.rounding),
                                 name_of(contract.saturation));
  if (contract.even_weights) text += ", even weights";
  if (contract.narrow_weights) text += ", narrow weights";
  for (const auto& [way, slack] :
       {std::pair("over", contract.overread), std::pair("under", contract.underread)}) {
    for (size_t i = 0; i < slack.size(); ++i) {
      if (slack[i] > 0) text += fmt::format(", {}-read {}", way, slack[i]);
      if (slack[i] > 0 && i != kInput) text += fmt::format(" ({})", kBufferNames[i]);
    }
  }
  if (contract.takes_row_strides) text += ", row strides";
  if (contract.sets_float_modes) text += ", sets float modes";
  if (contract.alignment > 1) text += fmt::format(", alignment {}", contract.alignment);
  if (contract.room.bytes > 0)
    text += fmt::format(", cases up to {} KiB", contract.room.bytes >> 10);
  if (!contract.formats.is_static_8_bit()) text += ", formats " + describe(contract.formats);
  if (contract.domain) text += ", domain " + contract.domain->text();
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
  return text +
         row("FAIL", fmt::format("{} cases fail under this contract too; `check` shows why",
                                 result.unexplained)) +
         row("first", result.failure);
}

}  // namespace quantcheck
