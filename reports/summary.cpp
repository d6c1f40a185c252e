#include "reports/summary.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "oracle/describe.h"
#include "oracle/layout.h"

namespace quantcheck {
namespace {

constexpr size_t kShownOutputs = 4;
constexpr int64_t kMapRows = 48;
constexpr int64_t kMapColumns = 96;

std::vector<std::string> wrong_outputs(const Case& test, const Failure& failure) {
  const Reference reference = reference_of(test);
  const bool unwritten = failure.property == Property::every_output_written;
  std::vector<std::string> lines;
  for (const size_t i :
       std::span(failure.wrong).first(std::min(failure.wrong.size(), kShownOutputs))) {
    const Shape place = to_layout(test, coordinates_of(static_cast<int64_t>(i), reference.shape));
    lines.push_back(fmt::format("{}: got {}, expected {:.10g} (exact {:.10g})", to_string(place),
                                unwritten ? "nothing" : fmt::format("{:.10g}", failure.got[i]),
                                failure.expected[i],
                                reference.in_steps(i, test.output) + test.output.zero_point));
  }
  return lines;
}

ErrorMap map_of(const Case& test, const Failure& failure) {
  const int64_t channels = output_shape(test).back();
  ErrorMap map{std::ssize(failure.got) / channels, channels};
  const int64_t height = std::min(map.rows, kMapRows);
  const int64_t width = std::min(channels, kMapColumns);
  map.cells.assign(height, std::string(width, '.'));
  for (const size_t i : failure.wrong) {
    char& cell = map.cells[i / channels * height / map.rows][i % channels * width / channels];
    cell = std::max(cell, std::abs(failure.got[i] - failure.expected[i]) <= 1 ? '1' : 'X');
  }
  return map;
}

std::string history_of(const Finding& finding) {
  if (!finding.reproducible) return "seen once, and not again in a fresh worker";
  std::string text = finding.intermittent ? "comes and goes" : "";
  const auto add = [&](const std::string& part) { text += (text.empty() ? "" : "; ") + part; };
  if (const int64_t values = value_count(finding.test); values != finding.unshrunk_values)
    add(fmt::format("shrunk from {} values to {}", finding.unshrunk_values, values));
  if (finding.duplicates > 0) add(fmt::format("{} more like it", finding.duplicates));
  return text;
}

std::string replay_words(const std::string& file) {
  return " replay " + shell_quote(file.starts_with('-') ? "./" + file : file);
}

template <class Item, class Key = std::identity>
void add_new(std::vector<Item>& items, const std::vector<Item>& others, Key key = {}) {
  for (const Item& other : others) {
    if (std::ranges::count(items, std::invoke(key, other), key) == 0) items.push_back(other);
  }
}

}  // namespace

void FindingSummary::move_to(const std::string& new_file) {
  const std::string old = replay_words(file);
  if (const size_t start = replay.find(old); start != std::string::npos)
    replay.replace(start, old.size(), replay_words(new_file));
  file = new_file;
}

Status KernelSummary::status() const {
  if (!findings.empty()) return Status::failed;
  return cases > 0 ? Status::passed : Status::skipped;
}

int64_t KernelSummary::exercised(Property property) const {
  const auto entry = properties.find(std::string(name_of(property)));
  return entry == properties.end() ? 0 : entry->second;
}

std::vector<std::pair<std::string_view, int64_t>> KernelSummary::coverage() const {
  auto counts = Coverage().counts();
  for (auto& [aspect, count] : counts) {
    if (const auto entry = covered.find(std::string(aspect)); entry != covered.end())
      count = entry->second;
  }
  return counts;
}

void KernelSummary::add(const KernelSummary& other) {
  using Self = KernelSummary;
  for (const auto text : {&Self::version, &Self::isa, &Self::skipped}) {
    if (!(other.*text).empty()) this->*text = other.*text;
  }
  add_tally(*this, other);
  add_counts(covered, other.covered);
  add_counts(properties, other.properties);
  add_new(notes, other.notes);
  add_new(warnings, other.warnings);
  add_new(findings, other.findings, &FindingSummary::file);
}

KernelSummary& RunSummary::kernel(const std::string& name) {
  const auto found = std::ranges::find(kernels, name, &KernelSummary::name);
  return found != kernels.end() ? *found : kernels.emplace_back(KernelSummary{.name = name});
}

void RunSummary::add(const RunSummary& other) {
  for (const KernelSummary& summary : other.kernels) kernel(summary.name).add(summary);
  add_new(errors, other.errors);
}

std::string replay_command(const std::string& file, const std::string& kernel, const Style& style) {
  std::string command = shell_quote(style.program) + replay_words(file);
  if (!kernel.empty()) command += " --kernel " + shell_quote(kernel);
  for (const std::string& option : style.replay_options) command += " " + shell_quote(option);
  return command;
}

FindingSummary summarize(const Finding& finding, const KernelInfo& kernel, const Style& style) {
  const Failure& failure = finding.failure;
  const Diagnosis& diagnosis = finding.diagnosis;
  FindingSummary summary{.file = finding.file.string(),
                         .kind = failure.kind,
                         .property = failure.property,
                         .cause = std::string(diagnosis.cause ? name_of(*diagnosis.cause) : ""),
                         .cases_until_found = finding.cases_until_found,
                         .reproducible = finding.reproducible,
                         .path = finding.path,
                         .origin = finding.origin,
                         .history = history_of(finding),
                         .case_text = describe(finding.test),
                         .failure = failure.detail,
                         .site = failure.site,
                         .explanation = diagnosis.explanation,
                         .location = finding.location,
                         .passes_if = diagnosis.vanishes_with,
                         .condition = finding.condition};
  if (!finding.unshrunk_location.empty() && finding.unshrunk_location != finding.location)
    summary.location += fmt::format(" (as found: {})", finding.unshrunk_location);
  if (!summary.file.empty()) {
    summary.replay =
        replay_command(summary.file, kernel.launch.plugin.empty() ? "" : kernel.name, style);
  }
  if (failure.wrong.empty()) return summary;
  const bool is_earlier = failure.call < finding.test.earlier_calls.size();
  const Case call = is_earlier ? up_to_earlier_call(finding.test, failure.call) : finding.test;
  summary.wrong_outputs = wrong_outputs(call, failure);
  if (is_earlier) summary.failure += fmt::format(", in earlier call {}", failure.call);
  summary.map = map_of(call, failure);
  return summary;
}

KernelSummary summarize(const KernelOutcome& o, const Style& style) {
  KernelSummary summary{.name = o.kernel.name,
                        .version = o.kernel.version,
                        .isa = o.kernel.isa,
                        .skipped = o.skipped,
                        .notes = o.notes,
                        .warnings = o.warnings};
  add_tally(summary, o);
  for (const auto& [aspect, count] : o.coverage.counts()) summary.covered.emplace(aspect, count);
  for (size_t i = 0; i < kPropertyCount; ++i)
    summary.properties.emplace(name_of(static_cast<Property>(i)), o.exercised[i]);
  for (const Finding& finding : o.findings)
    summary.findings.push_back(summarize(finding, o.kernel, style));
  return summary;
}

RunSummary summarize(const RunReport& report, const Style& style) {
  RunSummary run{report.command, report.seed, {}, report.errors};
  for (const KernelOutcome& outcome : report.kernels)
    run.kernels.push_back(summarize(outcome, style));
  return run;
}

}  // namespace quantcheck
