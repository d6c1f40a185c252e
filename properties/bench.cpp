#include "properties/bench.h"

#include <algorithm>
#include <cmath>

#include "oracle/describe.h"
#include "oracle/quantizer.h"
#include "properties/retest.h"

namespace quantcheck {
namespace {

constexpr char kNotRun[] = "not run: ";

bool taken_by(Worker& worker, Case outline) {
  const auto is_taken = [&](const Case& test) { return worker.select(test).has_value(); };
  return is_taken(outline) ||
         adopt_quantizer(worker.contract().formats.quantizers, is_taken, outline);
}

}  // namespace

Bench::Bench(const std::vector<KernelInfo>& kernels, const Settings& settings, Casebook& casebook)
    : casebook_(casebook) {
  for (const KernelInfo& kernel : kernels) entrants_.emplace_back(kernel, settings, budget_);
}

BenchRow Bench::measure(const Suite& suite, int64_t index, uint64_t seed, Duration each) {
  Random random(seed, index);
  Case test = suite.outline(index, random);
  std::optional<Contract> strictest;
  for (Entrant& entrant : entrants_) {
    Worker& worker = entrant.harness.worker();
    if (!worker.kernel().unavailable.empty() || !taken_by(worker, test)) continue;
    if (!strictest) strictest.emplace();
    strictest->saturation = std::max(strictest->saturation, worker.contract().saturation);
    strictest->even_weights |= worker.contract().even_weights;
    strictest->narrow_weights |= worker.contract().narrow_weights;
  }
  if (!strictest) return {};
  suite.fill(random, *strictest, test);
  return measure({std::move(test)}, suite.origin ? suite.origin(index) : "", false, each);
}

BenchRow Bench::measure(const SavedCase& saved, Duration each) {
  BenchRow row = measure(saved.file, saved.path.string(), true, each);
  for (auto& [harness, triage] : entrants_) {
    const KernelInfo& kernel = harness.kernel();
    const auto timing = std::ranges::find(row.timings, kernel.name, &Timing::kernel);
    const bool has_run = timing != row.timings.end() && !timing->untimed.starts_with(kNotRun);
    if (!has_run && kernel.unavailable.empty() && guards(saved.file, saved.file, kernel.name))
      harness.note_refused_regression(saved.path, saved.file.test);
  }
  return row;
}

BenchRow Bench::measure(CaseFile file, const std::string& origin, bool is_saved, Duration each) {
  const auto whole = std::make_shared<const Solved>(file.test);
  Case last = file.test;
  last.earlier_calls.clear();
  const auto timed = last == file.test ? whole : std::make_shared<const Solved>(last);
  BenchRow row{origin, describe(last), last.is_concat() ? 0 : geometry_of(last).multiply_adds(),
               static_cast<double>(element_count(output_shape(last)) * size_of(last.output.dtype))};
  for (auto& [harness, triage] : entrants_) {
    const std::optional<Trial> trial = harness.kernel().unavailable.empty()
                                           ? Trial::as_it_quantizes(harness.worker(), whole)
                                           : std::nullopt;
    if (!trial) continue;
    Timing& timing = row.timings.emplace_back(Timing{harness.kernel().name, trial->path()});
    Setup setup = setup_of(file);
    setup.is_fresh = is_saved;
    Result result = run_saved(harness, *trial, setup);
    harness.count(result);
    if (is_saved && result.verdict.failure) {
      Finding& finding = harness.report().findings.emplace_back(
          finding_of(result.trial.test(), *result.verdict.failure, trial->path()));
      finding.file = origin;
      finding.cases_until_found = harness.report().cases;
      finding.replay = harness.settings().replay_line.of(origin, timing.kernel);
    } else if (result.verdict.outcome == Verdict::Outcome::passed) {
      const Trial single = Trial::as_it_quantizes(harness.worker(), timed).value_or(*trial);
      result =
          harness.judge(single, harness.worker().time(single.test(), each, timing.times.emplace()));
      result.runs_before = WIRE_MOST_SAMPLES;
      triage.add(result, origin);
    } else {
      triage.add(result, origin);
    }
    if (result.verdict.outcome == Verdict::Outcome::passed) continue;
    timing.times.reset();
    if (result.verdict.failure) {
      timing.untimed = "WRONG: " + result.verdict.failure->detail;
    } else {
      timing.untimed = result.excused ? "wrong, as is known: " + result.known->reason()
                                      : kNotRun + result.verdict.reason;
    }
  }
  return row;
}

void Bench::conclude(Report& report) {
  for (auto& [harness, triage] : entrants_) {
    for (const Result& late : harness.wind_up()) triage.add(late);
    triage.look_into_waiting(HUGE_VAL);
    triage.conclude();
    KernelReport& own = harness.report();
    if (!own.reason.empty()) report.errors.push_back(own.name + ": " + own.reason);
    for (Fault& fault : triage.faults()) {
      casebook_.enter(harness.kernel(), fault, own);
      own.findings.push_back(
          casebook_.finding_of(harness.kernel(), fault, harness.settings().replay_line));
    }
    report.kernels.push_back(harness.conclude(true));
  }
  report.link_findings();
}

}  // namespace quantcheck
