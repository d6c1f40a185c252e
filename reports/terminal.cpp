#include <fmt/format.h>

#include <algorithm>

#include "reports/index.h"
#include "reports/report.h"
#include "reports/text.h"

namespace quantcheck {
namespace {

std::string row(std::string_view label, std::string_view text) {
  return text.empty() ? "" : fmt::format("    {:<10}{}\n", label, one_line(text));
}

std::string rows_text(const std::vector<ReportRow>& rows) {
  std::string text;
  for (const ReportRow& one : rows) {
    for (size_t i = 0; i < one.lines.size(); ++i)
      text += row(i == 0 ? one.label : "", one.lines[i]);
  }
  return text;
}

// The kernels without a line of their own are listed at the end, grouped by the reason for their
// skip.
bool has_own_line(const KernelReport& kernel) {
  return kernel.status() != Status::skipped || !kernel.notes.empty() || !kernel.warnings.empty();
}

}  // namespace

std::string status_label(std::string_view word, Status status, const Style& style) {
  constexpr int kColours[] = {32, 31, 33};
  if (!style.colour) return fmt::format("{:<5}", word);
  return fmt::format("\x1b[1;{}m{:<5}\x1b[0m", kColours[static_cast<size_t>(status)], word);
}

std::string finding_text(const Finding& finding, const Style& style) {
  return (finding.title.empty() ? "" : fmt::format("  {}\n", one_line(finding.title))) +
         rows_text(finding_rows(finding, style.verbose));
}

std::string outcome_text(const KernelReport& kernel, const Style& style,
                         const std::function<bool(const Finding&)>& is_in_sight) {
  constexpr std::string_view kWords[] = {"PASS", "FAIL", "SKIP"};
  const Status status = kernel.status();
  if (!has_own_line(kernel)) return "";
  const std::string label = kernel.is_partial()
                                ? status_label("PARTIAL", Status::skipped, style)
                                : status_label(kWords[static_cast<size_t>(status)], status, style);
  std::string text =
      fmt::format("{} {}: {}\n", label, one_line(kernel.name), one_line(statistics_text(kernel)));
  if (status != Status::skipped && style.verbose) text += rows_text(coverage_rows(kernel));
  text += rows_text(remark_rows(kernel, style.verbose));
  for (const Finding& finding : kernel.findings) {
    if (finding.is_shown_under(kernel.name) && is_in_sight && is_in_sight(finding)) continue;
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
    text += fmt::format(
        "  {} {}\n", status_label(word, status, style),
        one_line(fmt::format("{} [{}] {}", line.title,
                             joined(line.kernels, ", ", style.verbose ? SIZE_MAX : 2), line.file)));
  }
  return text.empty() ? "" : "Bugs:\n" + text;
}

std::string skips_text(const Report& run, const Style& style) {
  std::string text;
  std::vector<KernelReport> unshown;
  std::ranges::copy_if(run.kernels, std::back_inserter(unshown), std::not_fn(has_own_line));
  for (const auto& [reason, kernels] : skips_of({.kernels = std::move(unshown)}))
    text += fmt::format("{} {}\n", status_label("SKIP", Status::skipped, style),
                        one_line(joined(kernels, ", ") + ": " + reason));
  return text;
}

std::string totals_text(const Report& run) {
  int64_t cases = 0;
  for (const KernelReport& kernel : run.kernels) cases += kernel.cases;
  const auto count = [&](Status status) {
    return std::ranges::count(run.kernels, status, &KernelReport::status);
  };
  const auto partial = std::ranges::count_if(run.kernels, &KernelReport::is_partial);
  return fmt::format("Kernels passed: {}, {}failed: {}, skipped: {}. Cases: {}. Findings: {}.{}\n",
                     count(Status::passed) - partial,
                     partial > 0 ? fmt::format("partial: {}, ", partial) : "",
                     count(Status::failed), count(Status::skipped), cases, run.count_faults(),
                     run.seed ? fmt::format(" Seed: {}.", *run.seed) : "");
}

std::string contract_text(const Contract& contract) {
  std::string text = fmt::format("rounding {}, saturation {}", name_of(contract.accuracy.rounding),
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
  if (contract.has_one_operator_at_a_time) text += ", one operator at a time";
  if (contract.has_slow_calls) text += ", slow calls";
  if (contract.alignment > 1) text += fmt::format(", alignment {}", contract.alignment);
  if (contract.room.bytes > 0)
    text += fmt::format(", cases up to {} KiB", contract.room.bytes >> 10);
  if (!contract.formats.is_static_8_bit()) text += ", formats " + describe(contract.formats);
  if (!contract.accuracy.text().empty()) text += ", accuracy " + contract.accuracy.text();
  if (contract.domain) text += ", domain " + contract.domain->text();
  return text;
}

std::string probe_text(const KernelInfo& kernel, const ProbeResult& result) {
  Lines models;
  for (const Rounding model : result.roundings) models.emplace_back(name_of(model));
  std::string text = fmt::format("{}: {} cases\n", kernel.name, result.cases);
  // A domain is not measured, and can be long.
  const auto measurable = [](Contract contract) {
    contract.domain.reset();
    return contract_text(contract);
  };
  text +=
      row("measured", measurable(result.contract)) + row("declared", measurable(kernel.contract));
  if (result.layers > 0)
    text +=
        row("rounding", fmt::format("largest error {:.5f} steps; fits {}", result.largest_error,
                                    models.empty() ? "no model exactly" : joined(models, " and ")));
  if (!result.contract.accuracy.text().empty())
    text += row(
        "accuracy",
        fmt::format("it excuses errors of up to {:.4g} steps; check it against the kernel's source",
                    result.largest_excused));
  if (result.unexplained == 0) return text;
  return text +
         row("FAIL", fmt::format("{} cases fail under this contract too; `check` shows why",
                                 result.unexplained)) +
         row("first", result.failure);
}

}  // namespace quantcheck
