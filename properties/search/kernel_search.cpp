#include "properties/search/kernel_search.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "corpus/store.h"
#include "properties/replay/retest.h"
#include "worker/cores.h"

namespace quantcheck {

KernelSearch::KernelSearch(const KernelInfo& kernel, const SearchOptions& options,
                           const Budget& budget, FindingStore& store, size_t lanes,
                           SuiteCases* shared, std::atomic<bool>& any_has_failed)
    : options_(options),
      budget_(budget),
      store_(store),
      shared_(shared),
      any_has_failed_(any_has_failed),
      harness_(kernel, options.settings, lanes),
      // Kernels often share code, so each gets its own cases.
      seed_(options.suite ? options.seed : Random(options.seed, fingerprint(kernel.name)).next()),
      wanted_(options.cases.value_or(options.time || options.suite ? INT64_MAX : kDefaultCases)) {
  triage_.on_first_failure = [this](const Failure& failure) {
    has_failed_ = true;
    any_has_failed_ = true;
    if (options_.on_failure) options_.on_failure(report_, failure);
  };
}

void KernelSearch::start() {
  for (const Result& result : try_known(harness_, budget_.saved_runs())) {
    const Case& test = result.trial.test();
    if (!result.verdict.failure) supply_.add_bug(spot_of(test, nullptr, result.trial.path()));
    triage_.add(result);
  }
  if (options_.suite) {
    list_layers();
    return supply_.add(suite_source(*options_.suite, harness_.contract(), shared_));
  }
  if (!supply_.open()) return;
  if (!options_.cases && !options_.time && supply_.is_open(false) && supply_.is_open(true))
    wanted_ = 2 * kDefaultCases;
  if (!options_.guide) return;
  guide_ = options_.guide(harness_);
  for (Source& source : guide_->sources()) supply_.add(std::move(source));
  is_traced_ = harness_.worker().take_trace().is_instrumented;
}

void KernelSearch::unless_in_trouble(const std::function<void()>& work) {
  if (!harness_.kernel().unavailable.empty() || is_abandoned_) return;
  const Clock::time_point begin = Clock::now();
  try {
    work();
  } catch (const Interrupted&) {
    is_abandoned_ = has_ended_ = true;
    report_.warnings.emplace_back(
        "a call had not returned when the run was interrupted; it may hang, which a short "
        "--timeout would show");
  } catch (const std::exception& error) {
    is_abandoned_ = true;
    trouble_ =
        dynamic_cast<const std::bad_alloc*>(&error) != nullptr ? "out of memory" : error.what();
    if (options_.on_trouble) options_.on_trouble(report_.name + ": " + trouble_);
  }
  report_.seconds += seconds_since(begin);
}

bool KernelSearch::step() {
  bool goes_on = false;
  unless_in_trouble([&] { goes_on = take_step(); });
  if (goes_on && options_.on_progress) options_.on_progress(report_);
  return goes_on;
}

bool KernelSearch::take_step() {
  const bool is_first = !std::exchange(has_started_, true);
  if (is_first && !is_out_of_time()) start();
  // A search of a suite reports on the suite's own cases only.
  if (is_first && !options_.suite && !is_called_off()) saved_cases_.take_up_records();
  if (!options_.suite && !is_called_off()) saved_cases_.run_new_entries();
  if (!triage_.faults().empty()) any_has_failed_ = has_failed_ = true;
  const bool goes_on = !has_ended_ && !is_over();
  if (goes_on) {
    run_round();
    for (const Result& death : harness_.take_failures_outside_runs()) triage_.hold(death);
  } else if (!std::exchange(has_ended_, true)) {
    for (const Result& late : harness_.wind_up(budget_.late_runs())) triage_.add(late);
    triage_.add_held();
  }
  // In the end, every failure that still waits is triaged if there is time.
  const double allowance = budget_.is_timed
                               ? budget_.stage_seconds + tuning::kTimedTriageShare * cost_
                               : tuning::kFruitlessSeconds + tuning::kFruitlessShare * cost_;
  const StayOnCore stay(!options_.suite);
  triage_.triage_waiting(options_.stops_at_first ? 0 : goes_on ? allowance : HUGE_VAL);
  return goes_on;
}

bool KernelSearch::enter_faults() {
  // A related kernel may have entered the same bug a moment ago.
  if (!options_.suite && faults_entered_ < triage_.faults().size())
    unless_in_trouble([&] {
      saved_cases_.fetch_new_entries();
      saved_cases_.run_new_entries();
    });
  const bool has_any = faults_entered_ < triage_.faults().size();
  for (Fault& fault : triage_.faults()) {
    if (fault.has_changed) store_.enter(harness_.kernel(), fault, report_);
  }
  for (; faults_entered_ < triage_.faults().size(); ++faults_entered_) {
    const Fault& fault = triage_.faults()[faults_entered_];
    if (fault.spot) supply_.add_bug(*fault.spot);
    if (options_.on_finding) options_.on_finding(report_.name, store_.finding_of(harness_, fault));
  }
  if (!store_.write_error()) triage_.remove_settled_records();
  return has_any;
}

bool KernelSearch::is_out_of_time() const {
  // However short the time is, a kernel gets enough draws to run one case with an output.
  return options_.settings.is_interrupted() || is_called_off() || is_too_late() ||
         (budget_.is_past() &&
          (has_had_output_ || supply_.next_index > tuning::kEarlyAttempts || hangs_ > 0));
}

// By default, each part of the supply gets its own number of cases, and is closed once it has them.
int64_t KernelSearch::cases_left() {
  if (!options_.cases && !options_.time && supply_.is_open(false) && supply_.is_open(true)) {
    const int64_t of_layers = report_.cases - further_cases_;
    const int64_t left = kDefaultCases - std::max(of_layers, further_cases_);
    if (left > 0) return left;
    supply_.close(/*further=*/further_cases_ > of_layers);
  }
  return wanted_ - report_.cases;
}

int64_t KernelSearch::draws_left() const {
  if (!options_.suite || ((options_.cases || options_.time) && report_.cases > 0)) return INT64_MAX;
  return (options_.suite->size - options_.shard + options_.shards - 1) / options_.shards -
         supply_.next_index;
}

bool KernelSearch::is_over() {
  const bool has_fault = !triage_.faults().empty();
  // A campaign that cannot save its findings must stop.
  if (guide_ && store_.write_error()) return true;
  if (report_.cases >= wanted_ || (draws_left() <= 0 && !is_called_off())) return true;
  was_called_off_ = is_called_off();
  if (was_called_off_ || !supply_.has_sources() || (options_.stops_at_first && has_failed_))
    return true;
  if (is_out_of_time() || (has_fault && budget_.is_past())) {
    if (options_.cases && budget_.is_past() && report_.cases > 0)
      report_.warnings.push_back(
          fmt::format("the time was up after {} of {} cases; give more --time, or fewer --cases",
                      report_.cases, wanted_));
    return true;
  }
  if (has_fault && std::max(hangs_, harness_.worker().select_hangs()) >= tuning::kMostHangs) {
    report_.warnings.emplace_back(
        "stopped early: the kernel keeps hanging; fix that, and search again");
    return true;
  }
  if (has_fault && slow_starts_ >= tuning::kMostSlowStarts) {
    report_.warnings.emplace_back(
        "stopped early: the kernel keeps dying, and is slow to start; fix that, and search again");
    return true;
  }
  if (idle_ <= std::max(tuning::kPatience, options_.suite ? options_.suite->size : 0)) return false;
  const std::string why =
      fmt::format("stopped after {} cases, since {} in a row did not run", report_.cases, idle_);
  if (has_fault) report_.warnings.push_back(why + "; fix its findings, and search again");
  if (!has_fault && (report_.outputs > 0 || (report_.cases > 0 && options_.settings.where)))
    report_.reason = why;
  return true;
}

Answer KernelSearch::ask(const Case& unfilled, size_t lane) {
  Worker& worker = harness_.worker(lane);
  // A select() that hangs would do so on every question, and one case is enough to report it.
  const bool keeps_hanging = worker.select_hangs() >= tuning::kMostHangs &&
                             (!supply_.has_sources() || !triage_.faults().empty());
  return is_out_of_time() || keeps_hanging ? Answer{} : harness_.ask(unfilled, lane);
}

KernelReport KernelSearch::finish(Lines& errors) {
  if (!report_.layers.empty() && report_.cases > 0) note_layers_outside_domain();
  is_abandoned_ = true;
  const std::vector<Finding> untriaged = triage_.conclude();
  enter_faults();
  for (const Fault& fault : triage_.faults())
    report_.add({.findings = {store_.finding_of(harness_, fault)}});
  report_.add({.findings = untriaged});
  const std::string trouble = saved_cases_.shortfall().value_or(trouble_);
  if (!trouble.empty()) {
    report_.reason = trouble;
    add_new(errors, {fmt::format("{}: {}", report_.name, trouble)});
  }
  if (report_.findings.empty() && trouble.empty() && was_called_off_) {
    report_.reason = "--fail-fast has stopped the run at another kernel's finding";
  } else if (report_.findings.empty() && trouble.empty()) {
    // Empty batches alone test nothing, unless they are what was asked for.
    if (report_.outputs == 0 && !options_.settings.where) report_.cases = 0;
    if (report_.cases == 0 && is_too_late() && harness_.kernel().unavailable.empty())
      report_.reason = "the time was up before its turn";
    if (!report_.reason.empty())
      add_new(errors, {fmt::format("{}: {}", report_.name, report_.reason)});
    if (!has_ended_ && report_.reason.empty() && has_started_)
      report_.reason = "the run ended before its search did";
    const auto is_as_it_is = [](const auto& layer) { return layer.second == LayerRun::as_it_is; };
    if (report_.cases > 0 && options_.shards == 1 && !report_.layers.empty() &&
        std::ranges::none_of(report_.layers, is_as_it_is))
      report_.reason = fmt::format("it passes {} variants, and runs no layer as the model has it",
                                   report_.cases);
  }
  return harness_.conclude(options_.suite.has_value());
}

}  // namespace quantcheck
