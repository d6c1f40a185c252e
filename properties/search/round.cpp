// One round of a kernel's search. Its lanes draw and run the cases, and then one thread counts
// them.
#include <algorithm>

#include "oracle/parallel.h"
#include "properties/search/kernel_search.h"
#include "worker/cores.h"

namespace quantcheck {

void KernelSearch::run_round() {
  // Shared references are kept until every kernel has run the round, and they may be huge.
  const int64_t largest = shared_ != nullptr ? 1
                          : options_.suite   ? tuning::kLargestRoundOfSuite
                                             : tuning::kLargestRound;
  std::vector<RoundCase> round;
  for (ScheduledCase& one : supply_.schedule(std::min({largest, cases_left(), draws_left()}))) {
    one.index = one.index * options_.shards + options_.shard;
    round.push_back({std::move(one)});
  }
  // Until a hang is a finding, each hang takes the full wait. So the first one ends the round, and
  // so does a slow restart.
  const bool has_hang = triage_.has_hang();
  const auto ends_the_round = [&](const Failure& failure) {
    return options_.stops_at_first || (failure.is_slow() ? !has_hang : failure.is_expensive());
  };
  std::atomic<size_t> last_due = round.size() - 1;
  std::atomic<size_t> next = 0;
  std::atomic<bool> has_thrown = false;
  const size_t lanes = std::min(harness_.lanes(), round.size());
  std::exception_ptr error;
  try {
    parallel_for(lanes, lanes, [&](size_t, size_t lane) {
      // The oracle spreads a suite's large case over several cores.
      const OwnCore own(lane, options_.suite ? 1 : lanes);
      look_for_idle_core();
      const StayOnCore stay(!options_.suite);
      for (size_t i = next++; i <= last_due && !has_thrown && !is_out_of_time(); i = next++) {
        const Clock::time_point begin = Clock::now();
        try {
          draw_and_run(lane, round[i]);
        } catch (...) {
          has_thrown = true;
          throw;
        }
        round[i].seconds = seconds_since(begin);
        const std::optional<Result>& result = round[i].result;
        if (result && result->verdict.failure && ends_the_round(*result->verdict.failure))
          last_due = std::min<size_t>(last_due, i);
      }
    });
  } catch (...) {
    error = std::current_exception();  // What has failed so far still counts.
  }
  for (size_t i = 0; i < round.size(); ++i) {
    // Another lane may have run cases past the round's end. Only their failures count.
    if (i > last_due && !(round[i].result && round[i].result->verdict.failure)) continue;
    charge_for(round[i]);
    count(round[i]);
  }
  // A suite must run every case, so the next round starts with those that this one has left.
  if (options_.suite) supply_.next_index -= static_cast<int64_t>(round.size() - 1 - last_due);
  if (error) std::rethrow_exception(error);
}

void KernelSearch::draw_and_run(size_t lane, RoundCase& one) {
  Worker& worker = harness_.worker(lane);
  Random random(seed_, one.index);
  random.size = options_.suite ? 1 : supply_.growth();
  const bool avoids_faults =
      !options_.suite && Random(~seed_, one.index).chance(tuning::kAvoidingShare);
  const Ask asking = [&](const Case& unfilled) -> Answer {
    const Answer answer = ask(unfilled, lane);
    if (!answer.path) return answer;
    const Subject subject(harness_.kernel(), unfilled, answer.path, nullptr);
    const Fault* fault = triage_.expecting(subject);
    if (fault != nullptr && (avoids_faults || fault->reproducer.failure().is_expensive())) {
      one.was_skipped = true;
      return {};
    }
    const bool is_too_long = budget_.is_timed && one.source->is_large &&
                             seconds_on(unfilled.op, *answer.path, modelled_seconds(unfilled)) >
                                 tuning::kMostSecondsOfCase;
    const bool is_known = one.source->avoids_known && harness_.known().cover(subject);
    return is_too_long || is_known ? Answer{} : answer;
  };
  std::optional<Drawn> drawn = one.draw(random, asking, one.index);
  const std::optional<Trial> trial = drawn ? Trial::of(worker, drawn->solved) : std::nullopt;
  if (!trial || !harness_.is_wanted(*trial) || is_out_of_time()) return;
  one.drawn = std::move(*drawn);
  How how = how_to_check(one, *trial, random);
  how.lane = lane;
  if (is_traced_) worker.take_trace();  // This drops what select() did for other cases.
  one.result = harness_.run(*trial, how);
  triage_.record_at_once(*one.result);
  one.facts = Facts::of(trial->subject());
  // The round keeps every result until it ends, and needs neither of these.
  one.result->verdict.got = {};
  one.result->verdict.printed = {};
  if (is_traced_) one.trace = worker.take_trace();
}

How KernelSearch::how_to_check(const RoundCase& one, const Trial& trial, Random& random) const {
  const Case& test = trial.test();
  // The model knows nothing of what a kernel spends on each call, which the clock would show.
  const bool may_be_cheap = !budget_.is_timed && !harness_.contract().has_slow_calls;
  const double seconds_of_run = modelled_seconds(test, 1) - modelled_seconds(test, 0);
  const double share_in_full =
      options_.suite ? 1
                     : std::max(tuning::kShareInFull,
                                may_be_cheap ? tuning::kSecondsOfCheapRun / seconds_of_run : 0);
  const bool is_brief = one.source->is_large || !random.chance(share_in_full);
  const bool is_thorough =
      !one.source->is_large && (report_.cases_on(trial.path()) < tuning::kThoroughCasesPerPath ||
                                (!is_brief && work_of(test) <= tuning::kMostWorkOfThoroughCase &&
                                 random.chance(tuning::kThoroughShare)));
  return {.depth = is_brief && !is_thorough ? Depth::brief : Depth::full,
          .wait = triage_.has_hang() ? Wait::brief : Wait::full,
          .deadline = has_had_output_ ? budget_.late_runs().deadline : budget_.last_start,
          .insists = is_layer_itself(one),
          .is_conformed = one.drawn.is_conformed,
          .is_thorough = is_thorough,
          .worker_options = is_thorough ? WIRE_MEASURES_LEAK : 0};
}

// A suite of a model starts with the model's own layers, and goes on with variants of them.
bool KernelSearch::is_layer_itself(const RoundCase& one) const {
  return options_.suite && one.index < std::ssize(options_.suite->layers) && !one.drawn.is_repaired;
}

// Estimates the seconds by the clock. A path that has not been timed may be a slow fallback, so it
// is taken to be as slow as the slowest.
double KernelSearch::seconds_on(Op op, const std::string& path, double modelled) const {
  const std::string group = supply_.group_of(op, path);
  double slowness = 1;
  for (const auto& [name, timing] : timings_) {
    if (name == group) return modelled * timing.first / timing.second;
    slowness = std::max(slowness, timing.first / timing.second);
  }
  return modelled * slowness;
}

void KernelSearch::charge_for(const RoundCase& one) {
  const std::optional<Result>& result = one.result;
  // Even a draw that gives nothing has a cost, or its source would get every turn.
  double cost = result ? result->modelled_cost : tuning::kSecondsPerCheck;
  if (budget_.is_timed && !result) {
    cost = std::max(cost, one.seconds);
  } else if (budget_.is_timed) {
    if (result->verdict.ran()) {
      auto& [by_clock, by_model] =
          timings_[supply_.group_of(result->trial.test().op, result->trial.path())];
      by_clock += one.seconds;
      by_model += cost;
    }
    // An excluded case is charged as if it had run, so that the share of such cases stays true.
    cost = result->known != nullptr
               ? seconds_on(result->trial.test().op, result->trial.path(), cost)
               : one.seconds;
  }
  // One slow start or one hang must not shut an account out for good.
  cost = std::min(cost, tuning::kMostSecondsOfCase);
  supply_.settle(one, cost);
  cost_ += cost;
}

void KernelSearch::count(const RoundCase& one) {
  idle_ += one.source->is_fresh ? 1 : 0;
  report_.skipped += one.was_skipped ? 1 : 0;
  if (!one.result) return;
  const Source& source = *one.source;
  const Result& result = *one.result;
  const Verdict& verdict = result.verdict;
  const std::optional<Suite>& suite = options_.suite;
  has_had_output_ |= verdict.outputs > 0 && !source.is_repeat;
  const bool is_excluded = result.known != nullptr && !verdict.failure;
  if (is_excluded && !source.avoids_known && !source.is_repeat) {
    harness_.count_excluded(*result.known);
  } else if (!is_excluded && !source.is_repeat) {
    const int64_t before = report_.cases;
    harness_.count(result);
    if (is_further_operator(result.trial.test().op)) further_cases_ += report_.cases - before;
    report_.steered += source.avoids_known && verdict.ran() ? 1 : 0;
  }
  if (one.drawn.shape && (is_excluded || verdict.ran()))
    supply_.remember(*one.drawn.shape, result.trial.path());
  if (suite && !suite->layers.empty() && (verdict.ran() || result.excused))
    count_layer(one.index, is_layer_itself(one), result);
  if (is_excluded || !verdict.ran()) return;
  coverage_.add(result.trial.test().op, one.facts);
  report_.combinations = {coverage_.pairs(), coverage_.triples(), coverage_.share_of_new_triples()};
  if (verdict.outputs > 0 || verdict.failure || options_.settings.where) idle_ = 0;
  if (verdict.failure && verdict.failure->is_expensive())
    ++(verdict.failure->is_slow() ? hangs_ : slow_starts_);
  // A search of a suite reports on the suite's own cases only.
  if (verdict.failed_companion && !suite) {
    const auto& [companion, failure] = *verdict.failed_companion;
    if (const std::optional<Trial> trial = Trial::of(harness_.worker(), companion))
      triage_.add({*trial, {.state = Verdict::State::failed, .failure = failure}});
  }
  triage_.add(result, suite && suite->origin ? suite->origin(one.index) : "");
  if (guide_ && !verdict.failure)
    guide_->learn(result, one.trace, supply_.group_of(result.trial.test().op, result.trial.path()),
                  source.is_repeat);
}

}  // namespace quantcheck
