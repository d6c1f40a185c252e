#include "properties/triage/fault.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "corpus/title.h"
#include "oracle/conditions/condition.h"
#include "oracle/describe.h"
#include "oracle/layout.h"
#include "oracle/operator.h"
#include "properties/check/printed.h"
#include "properties/replay/retest.h"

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
    lines.push_back(fmt::format(
        "{}: got {}, {} {:.10g} (exact {:.10g})", to_string(place),
        unwritten ? "nothing" : fmt::format("{:.10g}", failure.got[i]),
        failure.property == Property::same_as_baseline ? "baseline" : "expected",
        failure.expected[i], reference.in_steps(i, test.output) + test.output.zero_point));
  }
  return lines;
}

// Says where the wrong outputs of the last call lie: at the border, or in certain channels, batch
// items, groups or threads.
std::string locate_errors(const Case& test, const Failure& failure) {
  const Lines phrases = operator_of(test).locate(test, failure.wrong);
  if (!phrases.empty()) return fmt::format("{}", fmt::join(phrases, "; "));
  return failure.wrong.size() == failure.got.size() ? "every output" : "scattered";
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

// Whether a sum is too large for float32 to hold exactly, or a result is far outside any range.
bool is_extreme(const Case& test) {
  static const Condition extreme =
      Condition::parse("max_scaled >= 1073741824 or max_accumulator >= 16777216");
  const Reference reference = reference_of(test);
  return extreme.holds({KernelIdentity{}, test, "", &reference});
}

std::string history_of(const Fault& fault) {
  const Reproducer& reproducer = fault.reproducer;
  std::string text;
  const auto add = [&](const std::string& part) { text += (text.empty() ? "" : "; ") + part; };
  if (!reproducer.is_reproducible)
    add(reproducer.was_tried ? "seen, but not shown again in a fresh worker"
                             : "seen, with no time to try it again");
  if (reproducer.rate < 1)
    add(fmt::format("is flaky, and fails in about {:.2g}% of tries", 100 * reproducer.rate));
  int64_t runs = 0;
  for (const Step& step : reproducer.history) runs += step.times;
  if (runs > 0)
    add(fmt::format("{} {} earlier run{} in its process",
                    reproducer.is_reproducible ? "needs" : "came after", runs,
                    runs == 1 ? "" : "s"));
  const int64_t values = value_count(reproducer.test());
  if (const int64_t before = fault.as_found ? fault.as_found->values : values; before != values)
    add(fmt::format("shrunk from {} values to {}", before, values));
  if (reproducer.is_partly_shrunk) add("shrinking ran out of time, and `shrink` can continue it");
  if (fault.duplicates > 0) add(fmt::format("{} more like it", fault.duplicates));
  return text;
}

}  // namespace

Sighting sighting_of(const Result& found, const Case& shrunk) {
  const Case& test = found.trial.test();
  const Failure& failure = *found.verdict.failure;
  Sighting sighting{value_count(test), test != shrunk ? describe(test) : "", failure.detail};
  if (failure.wrong.empty()) return sighting;
  sighting.location = locate_errors(test, failure);
  sighting.map = map_of(test, failure);
  sighting.map.case_text = sighting.case_text;
  return sighting;
}

CaseFile file_of(const Reproducer& reproducer, const KernelIdentity& kernel) {
  const Failure& failure = reproducer.failure();
  return {.test = reproducer.test(),
          .finding = FindingRecord{.kernel = kernel.name,
                                   .kind = std::string(name_of(failure.kind)),
                                   .version = kernel.version,
                                   .isa = kernel.isa,
                                   .path = reproducer.result.trial.path(),
                                   .reproducible = reproducer.is_reproducible,
                                   .site = failure.site,
                                   .rate = reproducer.rate,
                                   .access = failure.access,
                                   .cpu = cpu_name(),
                                   .symptom = failure.symptom,
                                   .run = failure.run},
          .note = failure.detail,
          .history = reproducer.history};
}

CaseFile file_of(const Fault& fault, const KernelIdentity& kernel) {
  const Diagnosis& diagnosis = fault.diagnosis;
  CaseFile file = file_of(fault.reproducer, kernel);
  if (diagnosis.cause) {
    file.finding->cause = name_of(*diagnosis.cause);
    file.finding->symptom = headline_of(diagnosis.explanation);
    file.note += ": " + diagnosis.explanation;
  }
  if (diagnosis.condition) file.finding->condition = diagnosis.condition->text;
  if (!fault.origin.empty()) file.note += " (found in " + fault.origin + ")";
  if (const std::string& detail = fault.reproducer.failure().detail; detail != file.note)
    file.finding->detail = detail;
  return file;
}

Finding finding_of(const Case& test, const Failure& failure, const std::string& path) {
  Finding finding{.kind = failure.kind,
                  .property = failure.property,
                  .path = path,
                  .case_text = describe(test),
                  .failure = failure.detail,
                  .site = failure.site};
  finding.title =
      title_of(test, {.site = failure.site, .symptom = failure.symptom}, failure.detail);
  if (failure.stop) {
    finding.stack = failure.stop->stacks.stopped.lines();
    finding.output = lines_to_show(failure.stop->printed);
  }
  if (failure.wrong.empty()) return finding;
  const bool is_earlier = failure.call < test.earlier_calls.size();
  const Case call = is_earlier ? up_to_earlier_call(test, failure.call) : test;
  finding.location = locate_errors(call, failure);
  finding.is_extreme = is_extreme(call);
  finding.wrong_outputs = wrong_outputs(call, failure);
  if (is_earlier) finding.failure += fmt::format(", in earlier call {}", failure.call);
  finding.map = map_of(call, failure);
  return finding;
}

void add_stacks(const Stacks& stacks, Finding& finding) {
  if (!stacks.stopped.empty()) finding.stack = stacks.stopped.lines();
  finding.allocated = stacks.allocated.own_lines();
  finding.freed = stacks.freed.own_lines();
}

Finding finding_of(const Fault& fault) {
  const Reproducer& reproducer = fault.reproducer;
  const Diagnosis& diagnosis = fault.diagnosis;
  Finding finding =
      finding_of(reproducer.test(), reproducer.failure(), reproducer.result.trial.path());
  finding.cause = diagnosis.cause ? name_of(*diagnosis.cause) : "";
  finding.cases_until_found = fault.cases_until_found;
  finding.reproducible = reproducer.is_reproducible;
  finding.origin = fault.origin;
  finding.history = history_of(fault);
  finding.explanation = diagnosis.explanation;
  finding.sums = diagnosis.sums;
  finding.advice = diagnosis.advice;
  finding.passes_if = diagnosis.passes_if;
  finding.condition = "true";
  if (const std::optional<TestedCondition>& tested = diagnosis.condition) {
    finding.condition = tested->text;
    finding.condition_test = tested->outcome();
  }
  finding.title = title_of(file_of(fault, {}));
  add_stacks(diagnosis.stacks, finding);
  if (fault.as_found && !fault.as_found->case_text.empty()) {
    finding.found_case = fault.as_found->case_text;
    finding.found_failure = fault.as_found->failure;
  }
  if (!fault.as_found || fault.as_found->map.cells.empty()) return finding;
  if (fault.as_found->location != finding.location) {
    finding.location += fmt::format("{}(as found: {})", finding.location.empty() ? "" : " ",
                                    fault.as_found->location);
  }
  finding.map = fault.as_found->map;  // A shrunk case's map would mostly be a single cell.
  return finding;
}

Failure failure_in(const CaseFile& file) {
  const FindingRecord& record = record_of(file);
  const Kind kind = from_name<Kind>(record.kind).value_or(Kind::mismatch);
  Property property = kind == Kind::mismatch ? Property::close_to_oracle : Property::completes;
  if (kind == Kind::out_of_bounds) property = Property::stays_in_bounds;
  if (kind == Kind::clobber) property = Property::keeps_registers;
  if (record.site == kOtherOperatorsSite) property = Property::right_beside_other_operators;
  if (record.site == kSecondCallSite) property = Property::same_when_reused;
  if (needs_baseline(signature_of(file))) property = Property::same_as_baseline;
  return {.kind = kind,
          .property = property,
          .detail = file.note,
          .site = record.site,
          .symptom = record.symptom,
          .call = file.test.earlier_calls.size(),
          .run = failed_run_of(file),
          .access = record.access};
}

Finding finding_of(const SavedCase& saved, const ReplayLine& replay_line) {
  const FindingRecord& record = record_of(saved.file);
  const Failure failure = failure_in(saved.file);
  return {.file = saved.path.string(),
          .kind = failure.kind,
          .property = failure.property,
          .cause = record.cause,
          .reproducible = record.reproducible,
          .path = record.path,
          .case_text = describe(saved.file.test),
          .failure = saved.file.note,
          .site = record.site,
          .condition = record.condition,
          .variants = describe_variants(saved.file),
          .replay = replay_line.of(saved.path.string(), record.kernel),
          .title = title_of(saved.file),
          .is_extreme = failure.kind == Kind::mismatch && is_extreme(saved.file.test)};
}

Lines describe_variants(const CaseFile& file) {
  Lines lines;
  for (const CaseFile& variant : file.variants) {
    lines.push_back(fmt::format("{} on {}: {}", describe(variant.test), record_of(variant).kernel,
                                variant.note));
  }
  return lines;
}

}  // namespace quantcheck
