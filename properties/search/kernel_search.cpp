#include "properties/search/kernel_search.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "corpus/store.h"
#include "corpus/title.h"
#include "oracle/formats/quantizer.h"
#include "oracle/parallel.h"
#include "properties/replay/retest.h"
#include "worker/cores.h"

namespace quantcheck {

// One try at a case, as a lane hands it back.
struct KernelSearch::ScheduledCase {
  Scheduler::Turn turn;
  Draw draw;
  int64_t index;
  Drawn drawn;
  std::optional<Trial> trial;
  Depth depth = Depth::full;
  bool is_thorough = false;  // See CheckOptions. It also looks for leaks.
  std::optional<Result> result;
  Trace trace;
  bool was_turned_aside = false;
  double seconds = 0;
};

KernelSearch::KernelSearch(const KernelInfo& kernel, const SearchOptions& options,
                           const Budget& budget, FindingStore& store, size_t lanes,
                           SuiteCases* shared, std::atomic<bool>& any_has_failed)
    : options_(options),
      budget_(budget),
      store_(store),
      shared_(shared),
      any_has_failed_(any_has_failed),
      harness_(kernel, options.settings, lanes),
      // Kernels that share code would gain little from each meeting the same cases.
      seed_(options.suite ? options.seed : Random(options.seed, fingerprint(kernel.name)).next()),
      wanted_(options.cases.value_or(options.time || options.suite ? INT64_MAX : kDefaultCases)) {
  triage_.on_first_failure = [this](const Failure& failure) {
    has_failed_ = true;
    any_has_failed_ = true;
    if (options_.on_failure) options_.on_failure(report_, failure);
  };
}

double KernelSearch::charge() const { return cost_ / static_cast<double>(1 + explorer_.areas()); }

void KernelSearch::start() {
  for (const Result& result : try_known(harness_, budget_.saved_runs())) {
    const Case& test = result.trial.test();
    if (!test.is_concat() && !result.verdict.failure)
      near_faults_.push_back(spot_of(test, nullptr, result.trial.path()));
    triage_.add(result);
  }
  if (options_.suite) {
    for (const std::string& layer : options_.suite->layers)
      report_.layers[layer] = LayerRun::not_at_all;
    sources_ = {suite_source(*options_.suite, harness_.contract(), shared_)};
    return;
  }
  if (!explorer_.discover(random_, [&](const Case& unfilled) { return ask(unfilled, 0); })) return;
  sources_ = open_sources(explorer_, harness_.contract(), near_faults_);
  if (!options_.guide) return;
  guide_ = options_.guide(harness_);
  std::ranges::move(guide_->sources(), std::back_inserter(sources_));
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
  } catch (const std::bad_alloc&) {
    is_abandoned_ = true;
    trouble_ = "out of memory";
  } catch (const std::exception& error) {
    is_abandoned_ = true;
    trouble_ = error.what();
  }
  if (!trouble_.empty() && options_.on_trouble) options_.on_trouble(report_.name + ": " + trouble_);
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
  // A suite is asked about its own cases.
  if (is_first && !options_.suite && !is_called_off()) saved_cases_.take_up_records();
  if (!options_.suite && !is_called_off()) saved_cases_.run_new_entries();
  if (!triage_.faults().empty()) any_has_failed_ = has_failed_ = true;
  const bool goes_on = !has_ended_ && !is_over();
  if (goes_on) run_round();
  if (goes_on) {
    for (const Result& stray : harness_.take_failures_outside_runs()) triage_.hold(stray);
  } else if (!std::exchange(has_ended_, true)) {
    for (const Result& late : harness_.wind_up(budget_.late_runs())) triage_.add(late);
    triage_.add_held();
  }
  // In the end, every failure that still waits is triaged if there is time.
  const double allowance = tuning::kFruitlessSeconds + tuning::kFruitlessShare * cost_;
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
  bool has_any = false;
  for (Fault& fault : triage_.faults()) {
    if (fault.has_changed) store_.enter(harness_.kernel(), fault, report_);
  }
  for (; faults_entered_ < triage_.faults().size(); ++faults_entered_) {
    const Fault& fault = triage_.faults()[faults_entered_];
    if (fault.spot) near_faults_.push_back(*fault.spot);
    if (options_.on_finding)
      options_.on_finding(
          report_.name, store_.finding_of(harness_.kernel(), fault, options_.settings.replay_line));
    has_any = true;
  }
  if (!store_.write_error()) triage_.remove_settled_records();
  return has_any;
}

bool KernelSearch::is_called_off() const {
  return options_.stops_at_first && any_has_failed_ && !has_failed_;
}

bool KernelSearch::is_too_late() const {
  return budget_.last_start && Clock::now() > *budget_.last_start;
}

bool KernelSearch::is_out_of_time() const {
  // However short the time, a kernel gets one case with an output, or a fair chance of one.
  return options_.settings.is_interrupted() || is_called_off() || is_too_late() ||
         (budget_.is_past() &&
          (has_had_output_ || attempts_ > tuning::kEarlyAttempts || hangs_ > 0));
}

int64_t KernelSearch::attempts_left() const {
  if (!options_.suite || ((options_.cases || options_.time) && report_.cases > 0)) return INT64_MAX;
  return (options_.suite->size - options_.shard + options_.shards - 1) / options_.shards -
         attempts_;
}

bool KernelSearch::is_over() {
  const bool has_fault = !triage_.faults().empty();
  // A campaign could not keep its findings.
  if (guide_ && store_.write_error()) return true;
  if (report_.cases >= wanted_ || (attempts_left() <= 0 && !is_called_off())) return true;
  was_called_off_ = is_called_off();
  if (was_called_off_ || sources_.empty() || (options_.stops_at_first && has_failed_)) return true;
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
                             (sources_.empty() || !triage_.faults().empty());
  return is_out_of_time() || keeps_hanging ? Answer{} : harness_.ask(unfilled, lane);
}

// A path that has not been timed may be a slow fallback.
double KernelSearch::seconds_on(const std::string& path, double modelled) const {
  const std::string group = explorer_.group_of(path);
  double slowness = 1;
  for (const auto& [name, timing] : timings_) {
    if (name == group) return modelled * timing.first / timing.second;
    slowness = std::max(slowness, timing.first / timing.second);
  }
  return modelled * slowness;
}

void KernelSearch::draw_case(size_t lane, ScheduledCase& attempt) {
  const Source& source = sources_[attempt.turn.source];
  Random random(seed_, attempt.index);
  const bool avoids_faults =
      !options_.suite && Random(~seed_, attempt.index).chance(tuning::kAvoidingShare);
  const Ask asking = [&](const Case& unfilled) -> Answer {
    const Answer answer = ask(unfilled, lane);
    if (!answer.path) return answer;
    const Subject subject(harness_.kernel(), unfilled, answer.path, nullptr);
    const Fault* fault = triage_.expecting(subject);
    if (fault != nullptr && (avoids_faults || fault->reproducer.failure().is_expensive())) {
      attempt.was_turned_aside = true;
      return {};
    }
    const bool is_too_long =
        budget_.is_timed && source.is_large &&
        seconds_on(*answer.path, modelled_seconds(unfilled)) > tuning::kMostSecondsOfCase;
    return is_too_long || (source.avoids_known && harness_.is_known(subject)) ? Answer{} : answer;
  };
  std::optional<Drawn> drawn = attempt.draw(random, asking, attempt.index);
  std::optional<Trial> trial =
      drawn ? Trial::of(harness_.worker(lane), drawn->solved) : std::nullopt;
  if (!trial || !harness_.is_wanted(*trial)) return;
  attempt.drawn = std::move(*drawn);
  attempt.trial = std::move(trial);
  if (source.is_large ||
      (budget_.is_timed && !options_.suite && !random.chance(tuning::kShareInFull)))
    attempt.depth = Depth::brief;
  attempt.is_thorough = !source.is_large &&
                        (report_.cases_on(attempt.trial->path()) < tuning::kThoroughCasesPerPath ||
                         (work_of(attempt.trial->test()) <= tuning::kMostWorkOfThoroughCase &&
                          random.chance(tuning::kThoroughShare)));
  if (attempt.is_thorough) attempt.depth = Depth::full;
}

void KernelSearch::run_case(size_t lane, ScheduledCase& attempt) {
  const Clock::time_point begin = Clock::now();
  Worker& worker = harness_.worker(lane);
  if (is_traced_) worker.take_trace();  // What select() did for other cases.
  attempt.result =
      harness_.run(std::move(*attempt.trial),
                   {.depth = attempt.depth,
                    .wait = triage_.has_hang() ? Wait::brief : Wait::full,
                    .deadline = has_had_output_ ? budget_.late_runs().deadline : budget_.last_start,
                    .lane = lane,
                    .insists = is_layer_itself(attempt),
                    .is_conformed = attempt.drawn.is_conformed,
                    .is_thorough = attempt.is_thorough,
                    .worker_options = attempt.is_thorough ? WIRE_MEASURES_LEAK : 0});
  triage_.record_at_once(*attempt.result);
  attempt.result->verdict.got = {};
  attempt.result->verdict.printed = {};
  if (is_traced_) attempt.trace = worker.take_trace();
  attempt.seconds += seconds_since(begin);
}

bool KernelSearch::is_large(const ScheduledCase& attempt) const {
  return options_.suite || sources_[attempt.turn.source].is_large;
}

// The attempts that are drawn together. A large one stands alone, and with several lanes the parts
// shrink toward the end of the round, so that the lanes end together.
std::vector<std::span<KernelSearch::ScheduledCase>> KernelSearch::parts_of(
    std::span<ScheduledCase> left) const {
  std::vector<std::span<ScheduledCase>> parts;
  while (!left.empty()) {
    const size_t most = is_large(left.front()) ? 1 : left.size() / (2 * harness_.lanes() - 1);
    size_t size = 1;
    while (size < most && !is_large(left[size])) ++size;
    parts.push_back(left.first(size));
    left = left.subspan(size);
  }
  return parts;
}

void KernelSearch::run_round() {
  // A round holds on to each of its cases.
  const int64_t largest = shared_ != nullptr ? 1 : tuning::kLargestRound / (options_.suite ? 8 : 1);
  const int64_t size = std::min(
      {std::max<int64_t>(attempts_ / 4, 2), largest, wanted_ - report_.cases, attempts_left()});
  if (!options_.suite) {
    const StayOnCore stay(true);
    explorer_.survey(
        random_, [&](const Case& unfilled) { return ask(unfilled, 0); },
        attempts_ < tuning::kEarlyAttempts ? 3 * size + 16 : size / 4);
  }
  std::vector<ScheduledCase> attempts;
  for (int64_t i = 0; i < size; ++i) {
    const Scheduler::Turn turn = scheduler_.next(sources_, explorer_.areas());
    attempts.push_back({turn, sources_[turn.source].next(turn.area),
                        (attempts_ + i) * options_.shards + options_.shard});
  }
  const std::vector<std::span<ScheduledCase>> parts = parts_of(attempts);
  // The first hang has the full wait, and the round's further cases might each have it too. So that
  // ends the round, and so does a slow restart.
  const bool has_hang = triage_.has_hang();
  const auto ends_the_round = [&](const Failure& failure) {
    return options_.stops_at_first || (failure.is_slow() ? !has_hang : failure.is_expensive());
  };
  std::atomic<size_t> last_due = SIZE_MAX;
  std::exception_ptr error;
  try {
    parallel_for(parts.size(), harness_.lanes(), [&](size_t lane, size_t p) {
      const std::span<ScheduledCase> part = parts[p];
      const size_t first = part.data() - attempts.data();
      const auto is_due = [&](size_t i) { return !is_out_of_time() && first + i <= last_due; };
      // Once for all its messages. The oracle spreads a large case over several cores.
      const StayOnCore stay(!is_large(part.front()));
      const std::vector<double> seconds =
          harness_.worker(lane).select_together(part.size(), [&](size_t i) {
            if (is_due(i)) draw_case(lane, part[i]);
          });
      for (size_t i = 0; i < part.size(); ++i) {
        part[i].seconds = seconds[i];
        if (!part[i].trial || !is_due(i)) continue;
        run_case(lane, part[i]);
        const std::optional<Failure>& failure = part[i].result->verdict.failure;
        if (failure && ends_the_round(*failure)) last_due = std::min<size_t>(last_due, first + i);
      }
    });
  } catch (...) {
    error = std::current_exception();  // What has failed so far still counts.
  }
  for (size_t i = 0; i < attempts.size(); ++i) {
    const bool is_dropped =
        i > last_due && !(attempts[i].result && attempts[i].result->verdict.failure);
    if (!is_dropped) record(attempts[i]);
  }
  attempts_ +=
      last_due < attempts.size() && options_.suite ? static_cast<int64_t>(last_due + 1) : size;
  if (error) std::rethrow_exception(error);
}

void KernelSearch::record(ScheduledCase& attempt) {
  const Source& source = sources_[attempt.turn.source];
  const std::optional<Result>& result = attempt.result;
  double cost = result ? result->modelled_cost : tuning::kSecondsPerCheck;
  if (budget_.is_timed && result && result->verdict.ran()) {
    auto& [by_clock, by_model] = timings_[explorer_.group_of(result->trial.path())];
    by_clock += attempt.seconds;
    by_model += cost;
  }
  // A case that is excluded is charged as if it had run, so that it stands for one.
  if (budget_.is_timed)
    cost = result && result->known != nullptr ? seconds_on(result->trial.path(), cost)
                                              : attempt.seconds;
  // One slow start or one hang must not shut an account out for good, nor a source with nothing to
  // draw get every turn.
  cost = std::min(result ? cost : std::max(cost, tuning::kSecondsPerCheck),
                  tuning::kMostSecondsOfCase);
  scheduler_.settle(attempt.turn, cost);
  cost_ += cost;
  // The first source draws anywhere. The others may well have nothing for this kernel.
  idle_ += attempt.turn.source == 0 ? 1 : 0;
  report_.skipped += attempt.was_turned_aside ? 1 : 0;
  if (!result) return;
  const Verdict& verdict = result->verdict;
  has_had_output_ |= verdict.outputs > 0 && !source.is_repeat;
  const bool is_excluded = result->known != nullptr && !verdict.failure;
  if (is_excluded && !source.avoids_known && !source.is_repeat) {
    harness_.count_excluded(*result->known);
  } else if (!is_excluded && !source.is_repeat) {
    harness_.count(*result);
    report_.steered += source.avoids_known && verdict.ran() ? 1 : 0;
  }
  if (attempt.drawn.shape && (is_excluded || verdict.ran()))
    explorer_.remember(*attempt.drawn.shape, result->trial.path());
  if (verdict.ran() || result->excused) record_layer(attempt);
  if (is_excluded || !verdict.ran()) return;
  if (verdict.outputs > 0 || verdict.failure || options_.settings.where) idle_ = 0;
  if (verdict.failure && verdict.failure->is_expensive())
    ++(verdict.failure->is_slow() ? hangs_ : slow_starts_);
  record_companion(verdict);
  triage_.add(*result, options_.suite && options_.suite->origin
                           ? options_.suite->origin(attempt.index)
                           : "");
  if (guide_ && !verdict.failure)
    guide_->learn(*result, attempt.trace, explorer_.group_of(result->trial.path()),
                  source.is_repeat);
}

// A suite is asked about its own cases only.
void KernelSearch::record_companion(const Verdict& verdict) {
  if (!verdict.failed_companion || options_.suite) return;
  const auto& [companion, failure] = *verdict.failed_companion;
  const std::optional<Trial> trial = Trial::of(harness_.worker(), companion);
  if (trial) triage_.add({*trial, {.state = Verdict::State::failed, .failure = failure}});
}

bool KernelSearch::is_layer_itself(const ScheduledCase& attempt) const {
  return options_.suite && attempt.index < std::ssize(options_.suite->layers) &&
         !attempt.drawn.is_repaired;
}

void KernelSearch::record_layer(const ScheduledCase& attempt) {
  if (!options_.suite || options_.suite->layers.empty()) return;
  const Lines& layers = options_.suite->layers;
  LayerRun& most = report_.layers[layers[attempt.index % layers.size()]];
  most = std::max(most, is_layer_itself(attempt) ? LayerRun::as_it_is : LayerRun::as_a_variant);
  // To have accepted a library's fault is not to have accepted a model that it breaks.
  const Result& result = *attempt.result;
  if (!is_layer_itself(attempt) || !result.excused || result.known->excuses_models()) return;
  Finding finding = finding_of(result.trial.test(), *result.excused, result.trial.path());
  finding.file = result.known->path.string();
  finding.origin = options_.suite->origin(attempt.index);
  finding.title =
      fmt::format("{} has a known fault: {}", finding.origin, title_of(result.known->file));
  finding.advice = fmt::format(
      "to accept it in models too, add \"{}\" to known.excuses in its file", kModelsExcuse);
  finding.cases_until_found = report_.cases + 1;
  finding.replay = options_.settings.replay_line.of(finding.file, report_.name);
  harness_.count(result);
  report_.findings.push_back(std::move(finding));
}

// For the first few, since a model repeats its reasons.
void KernelSearch::note_layers_outside_domain() {
  constexpr size_t kMostReasons = 3;
  const Contract& contract = harness_.contract();
  const auto is_inside = [&](const Case& test) { return !find_domain_breach(contract, test); };
  std::set<std::string> reasons;
  for (int64_t i = 0; i < std::ssize(options_.suite->layers) && reasons.size() < kMostReasons;
       ++i) {
    const std::string& layer = options_.suite->layers[i];
    if (report_.layers[layer] == LayerRun::as_it_is) continue;
    Random random(seed_, i);
    Case unfilled = options_.suite->unfilled(i, random);
    if (is_inside(unfilled) || adopt_quantizer(contract.formats.quantizers, is_inside, unfilled))
      continue;
    const std::string reason = *find_domain_breach(contract, unfilled);
    if (reasons.insert(reason).second)
      report_.notes.push_back(fmt::format("{} does not run as it is: {}", layer, reason));
  }
}

KernelReport KernelSearch::finish(Lines& errors) {
  if (!report_.layers.empty() && report_.cases > 0) note_layers_outside_domain();
  is_abandoned_ = true;
  const std::vector<Finding> untriaged = triage_.conclude();
  enter_faults();
  for (const Fault& fault : triage_.faults())
    report_.add(
        {.findings = {store_.finding_of(harness_.kernel(), fault, options_.settings.replay_line)}});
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
