#include "properties/measure/bench.h"

#include <algorithm>
#include <cmath>

#include "oracle/describe.h"
#include "oracle/formats/adopt.h"
#include "properties/replay/retest.h"

namespace quantcheck {
namespace {

bool taken_by(Worker& worker, Case unfilled) {
  const auto is_taken = [&](const Case& test) { return worker.select(test).has_value(); };
  return is_taken(unfilled) || adopt_arithmetic(worker.contract().formats, is_taken, unfilled);
}

// A kernel is timed even if its outputs differ from the baseline's, so long as they are right.
KernelInfo without_baseline(KernelInfo kernel) {
  kernel.baseline = nullptr;
  return kernel;
}

void drop_times_unless_passed(const Result& result, Timing& timing) {
  timing.has_run = result.verdict.ran() || result.excused;
  if (result.verdict.passed()) return;
  timing.times.reset();
  if (result.verdict.failure) {
    timing.untimed = "WRONG: " + result.verdict.failure->detail;
  } else {
    timing.untimed = result.excused ? "wrong, as is known: " + result.known->reason()
                                    : "not run: " + result.verdict.reason;
  }
}

}  // namespace

Bench::Entrant::Entrant(const KernelInfo& kernel, const Settings& settings, const Budget& budget)
    : harness(without_baseline(kernel), settings), triage(harness, budget, false) {
  if (kernel.baseline) baseline.emplace(*kernel.baseline, settings);
}

Bench::Bench(const std::vector<KernelInfo>& kernels, const Settings& settings, BenchOptions options,
             FindingStore& store)
    : options_(options), store_(store) {
  for (const KernelInfo& kernel : kernels) entrants_.emplace_back(kernel, settings, budget_);
}

BenchRow Bench::measure(const Suite& suite, int64_t index, uint64_t seed) {
  Random random(seed, index);
  Case test = suite.unfilled(index, random);
  std::optional<Contract> strictest;
  const auto suit = [&](Worker& worker) {
    if (!worker.kernel().unavailable.empty() || !taken_by(worker, test)) return false;
    if (!strictest) strictest.emplace();
    strictest->saturation = std::max(strictest->saturation, worker.contract().saturation);
    strictest->even_weights |= worker.contract().even_weights;
    strictest->narrow_weights |= worker.contract().narrow_weights;
    return true;
  };
  for (Entrant& entrant : entrants_) {
    if (suit(entrant.harness.worker()) && entrant.baseline) suit(entrant.baseline->worker());
  }
  if (!strictest) return {};
  suite.fill(random, *strictest, test);
  return measure({std::move(test)}, suite.origin ? suite.origin(index) : "", false);
}

BenchRow Bench::measure(const SavedCase& saved) {
  BenchRow row = measure(saved.file, saved.path.string(), true);
  for (auto& [harness, triage, baseline] : entrants_) {
    const KernelInfo& kernel = harness.kernel();
    const auto timing = std::ranges::find(row.timings, kernel.name, &Timing::kernel);
    const bool has_run = timing != row.timings.end() && timing->has_run;
    if (!has_run && kernel.unavailable.empty() && !harness.settings().where &&
        guards(saved.file, saved.file, kernel.name))
      harness.note_refused_regression(saved.path, saved.file.test);
  }
  return row;
}

Result Bench::time(Harness& harness, const Trial& trial,
                   const std::shared_ptr<const Solved>& last_call, Timing& timing) const {
  const Trial single = trial.test().earlier_calls.empty()
                           ? trial
                           : Trial::as_it_quantizes(harness.worker(), last_call).value_or(trial);
  return harness.judge(single, harness.worker().time(single.test(), options_.each, options_.is_cold,
                                                     timing.times.emplace()));
}

Timing Bench::time_baseline(Harness& baseline, const std::shared_ptr<const Solved>& whole,
                            const std::shared_ptr<const Solved>& last_call) const {
  const KernelInfo& kernel = baseline.kernel();
  if (!kernel.unavailable.empty()) return {.kernel = kernel.name, .untimed = kernel.unavailable};
  const std::optional<Trial> trial = Trial::as_it_quantizes(baseline.worker(), whole);
  if (!trial) return {.kernel = kernel.name, .untimed = "it does not take this case"};
  Timing timing{kernel.name, trial->path()};
  Result result = baseline.run(*trial, How{Depth::once});
  if (result.verdict.passed()) result = time(baseline, *trial, last_call, timing);
  drop_times_unless_passed(result, timing);
  return timing;
}

BenchRow Bench::measure(CaseFile file, const std::string& origin, bool is_saved) {
  Setup setup = setup_of(file);
  setup.is_fresh = is_saved;
  const auto whole = std::make_shared<const Solved>(std::move(file.test));
  std::shared_ptr<const Solved> timed = whole;
  if (!whole->test.earlier_calls.empty()) {
    Case cut = whole->test;
    cut.earlier_calls.clear();
    timed = std::make_shared<const Solved>(std::move(cut));
  }
  const Case& last = timed->test;
  BenchRow row{origin, describe(last), multiply_adds(last),
               static_cast<double>(element_count(output_shape(last)) * size_of(last.output.dtype))};
  for (auto& [harness, triage, baseline] : entrants_) {
    const std::optional<Trial> trial = harness.kernel().unavailable.empty()
                                           ? Trial::as_it_quantizes(harness.worker(), whole)
                                           : std::nullopt;
    if (!trial || !harness.is_wanted(*trial)) continue;
    Timing& timing = row.timings.emplace_back(Timing{harness.kernel().name, trial->path()});
    Result result = run_saved(harness, *trial, setup);
    harness.count(result);
    if (is_saved && result.verdict.failure) {
      harness.add_finding(finding_of(result.trial.test(), *result.verdict.failure, trial->path()),
                          origin);
    } else {
      if (result.verdict.passed()) {
        result = time(harness, *trial, timed, timing);
        result.runs_before = WIRE_MOST_SAMPLES;
      }
      triage.add(result, origin);
    }
    drop_times_unless_passed(result, timing);
    if (timing.times && baseline)
      timing.baseline = std::make_shared<const Timing>(time_baseline(*baseline, whole, timed));
  }
  return row;
}

void Bench::conclude(Report& report) {
  for (auto& [harness, triage, baseline] : entrants_) {
    for (const Result& late : harness.wind_up()) triage.add(late);
    triage.triage_waiting(HUGE_VAL);
    triage.conclude();
    KernelReport& own = harness.report();
    if (!own.reason.empty()) report.errors.push_back(own.name + ": " + own.reason);
    for (Fault& fault : triage.faults()) {
      store_.enter(harness.kernel(), fault, own);
      own.findings.push_back(store_.finding_of(harness, fault));
    }
    report.kernels.push_back(harness.conclude(true));
  }
  report.link_findings();
}

}  // namespace quantcheck
