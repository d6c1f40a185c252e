#include "properties/harness/harness.h"

#include <fmt/format.h>

#include <algorithm>

#include "properties/check/failure.h"
#include "properties/tuning.h"

namespace quantcheck {
namespace {

bool would_stop_the_run(const KnownFinding* known) {
  return known->excuses_some(Kind::crash) || known->excuses_some(Kind::timeout);
}

// A write that jumps over a block's margin goes unseen, and a later case would get the blame.
bool may_damage_the_heap(const KnownFinding* known) {
  return known->excuses({Kind::out_of_bounds, std::string(kBufferNames[WIRE_HEAP_BLOCK])});
}

// Takes the excused failures out of the verdict. If another failure remains, it comes forward.
void excuse(const KnownFindings::List& met, Result& result) {
  const auto is_excused = [&](const Failure& failure) {
    return find_excuse(met, failure) != nullptr;
  };
  Verdict& verdict = result.verdict;
  if (!met.empty()) result.known = met.front();
  std::erase_if(verdict.behind, is_excused);
  if (!verdict.failure || !is_excused(*verdict.failure)) return;
  result.known = find_excuse(met, *verdict.failure);
  result.excused = std::exchange(verdict.failure, {});
  if (verdict.before_stop && !is_excused(*verdict.before_stop))
    verdict.behind.push_back(*verdict.before_stop);
  verdict.state = Verdict::State::known;
  if (verdict.behind.empty()) return;
  verdict.fail(std::move(verdict.behind.back()));
  verdict.behind.pop_back();
}

double modelled_cost_of(const Case& test, const Verdict& verdict) {
  int64_t runs = -verdict.uncharged_runs;
  for (const Step& step : verdict.runs) runs += step.times;
  double cost = modelled_seconds(test, runs);
  const std::optional<Failure>& failure = verdict.failure;
  if (failure && failure->is_slow()) cost += tuning::kSecondsPerHang;
  if (failure && failure->stop && failure->stop->restarts_slowly)
    cost += tuning::kSecondsPerSlowStart;
  return cost;
}

}  // namespace

Setup setup_of(const CaseFile& file) {
  const FindingRecord& record = record_of(file);
  if (!record.reproducible) return {file.history, tuning::kTriesIfUnseen};
  // A flaky failure can look as if it needed the runs before it, so those get several tries too.
  if (file.finding && !file.history.empty()) return {file.history, tuning::kTriesAfterHistory};
  // A race that showed every time on one machine may be flaky on a busier one.
  const bool is_flaky = record.rate < 1 || (file.finding && file.test.threads > 1);
  return {file.history, is_flaky ? std::llround(tuning::kFailuresToExpect / record.rate) : 1};
}

Harness::Harness(const KernelInfo& kernel, const Settings& settings, size_t lanes)
    : settings_(settings),
      known_(kernel.name),
      report_{.name = kernel.name, .version = kernel.version, .isa = kernel.isa},
      never_got_(declared_conditions(kernel.contract)) {
  for (size_t lane = 0; lane < lanes; ++lane) lanes_.emplace_back(kernel, settings);
  for (const KnownFinding& known : settings.known) known_.add(known);
}

Answer Harness::ask(const Case& unfilled, size_t lane) {
  const auto unmet = [&](std::optional<std::string> path) {
    return settings_.where
               ? settings_.where->unmet_terms({kernel(), unfilled, std::move(path), nullptr})
               : 0;
  };
  Reach& reach = lanes_[lane].reach;
  const int unmet_in_domain = unmet_domain_terms(contract(), unfilled);
  if (const int count = unmet_in_domain + unmet(std::nullopt)) {
    reach.note_excluded(contract(), unfilled, unmet_in_domain);
    return {std::nullopt, count};
  }
  const std::optional<std::string> path = worker(lane).select(unfilled);
  if (!path) {
    reach.note_declined(contract(), unfilled);
    return {};
  }
  reach.note_taken();
  return {unmet(path) == 0 ? path : std::nullopt};
}

bool Harness::is_wanted(const Trial& trial) const {
  return !settings_.where || settings_.where->holds(trial.subject());
}

// The returned options refer to the arguments, which must outlive them.
CheckOptions Harness::check_options(Result& result, const KnownFindings::List& met,
                                    const How& how) {
  CheckOptions options{
      how.depth,       how.wait,           how.deadline,        how.is_conformed,
      how.is_thorough, how.worker_options, result.trial.path(), !met.empty() && !how.insists};
  // If a hang is known, only a pass would be news, so the case is not worth the full wait.
  if (std::ranges::any_of(met,
                          [](const KnownFinding* one) { return one->excuses_some(Kind::timeout); }))
    options.wait = Wait::brief;
  options.is_excused = [&](const Signature& failure) {
    return std::ranges::any_of(met, [&](const KnownFinding* one) { return one->excuses(failure); });
  };
  // A case that is run in spite of a finding may need its further runs to show that finding's bug.
  const auto applies = [&](const KnownFinding* one) {
    return one != how.ignored && (!how.insists || std::ranges::count(met, one) == 0);
  };
  options.may_run_equivalent = [&, applies](const Case& equivalent) {
    // Most cases are outside every condition whatever their path, which costs a message to learn.
    const auto may_be_known = [&](const Case& call, size_t) {
      return std::ranges::any_of(known_.active(), [&](const KnownFinding* one) {
        return one->where.evaluate({kernel(), call, std::nullopt, nullptr}) != false;
      });
    };
    if (known_.active().empty() || !any_call(equivalent, may_be_known)) return true;
    const std::optional<Trial> other = result.trial.equivalent(worker(how.lane), equivalent);
    if (!other) return false;
    const KnownFindings::List its_own = known_.met_by(*other);
    const auto in_the_way = std::ranges::find_if(its_own, applies);
    if (in_the_way != its_own.end()) result.known_of_equivalent = *in_the_way;
    return in_the_way == its_own.end();
  };
  options.may_interleave = [this, applies](const Subject& other) {
    const auto rules_it_out = [&](const KnownFinding* one) {
      return applies(one) && one->where.holds(other);
    };
    return std::ranges::none_of(known_.active(), rules_it_out) &&
           (!settings_.where || settings_.where->evaluate(other) != false);
  };
  return options;
}

Result Harness::run(Trial trial, const How& how) {
  Lane& lane = lanes_[how.lane];
  const KnownFindings::List met = known_.met_by(trial, how.ignored);
  Result result{std::move(trial)};
  const Case& test = result.trial.test();
  Verdict& verdict = result.verdict;
  const auto fatal = std::ranges::find_if(met, would_stop_the_run);
  if (fatal != met.end() && !how.insists) {
    verdict.state = Verdict::State::known;
    result.known = *fatal;
    result.modelled_cost = modelled_seconds(test);
    return result;
  }
  result.is_forced = fatal != met.end();
  lane.history.follow(lane.worker.process_number());
  CheckOptions options = check_options(result, met, how);
  verdict = check(lane.worker, test, result.trial.references(), options);
  // A hang in another step is not the known one, and only the full wait can prove it.
  if (verdict.failure && !verdict.failure->is_proven && how.wait == Wait::full &&
      !options.is_excused(verdict.failure->signature())) {
    options.wait = Wait::full;
    verdict = check(lane.worker, test, result.trial.references(), options);
  }
  result.modelled_cost = modelled_cost_of(test, verdict);
  if (verdict.failure) lane.seen.insert(verdict.failure->signature());
  excuse(met, result);
  if (verdict.failure) {
    result.history = lane.history.latest();
    result.runs_before = lane.history.runs();
  }
  lane.history.add(test, std::exchange(verdict.runs, {}));
  if (std::ranges::any_of(met, may_damage_the_heap)) lane.worker.refresh();
  if (verdict.state == Verdict::State::refused) lane.has_refused_since = true;
  if (verdict.passed() && verdict.outputs > 0) {
    lane.last_pass = result.trial;
    lane.has_refused_since = false;
  }
  return result;
}

Result Harness::run(const Trial& trial, const Setup& setup, const How& how) {
  if (setup.is_fresh) worker(how.lane).refresh();
  const double start =
      worker(how.lane).starts_slowly() ? tuning::kSecondsPerSlowStart : tuning::kSecondsPerProcess;
  double cost = setup.is_fresh ? start : 0;
  std::optional<Result> earlier_failure;
  How once = how;
  once.depth = Depth::once;
  for (const Step& step : setup.history) {
    const std::optional<Trial> earlier = Trial::of(worker(how.lane), *step.test);
    if (!earlier) continue;
    for (int64_t i = 0; i < step.times && !settings_.is_interrupted(); ++i) {
      Result result = run(*earlier, once);
      cost += result.modelled_cost;
      if (result.verdict.failure && !earlier_failure) earlier_failure = result;
      if (!result.verdict.ran() || (result.verdict.failure && result.verdict.failure->is_slow()))
        break;
    }
  }
  How each = how;
  for (int64_t tries = 1;; ++tries) {
    Result result = run(trial, each);
    each.is_thorough = false;  // The thorough runs find no flaky bug, so once is enough.
    cost += result.modelled_cost;
    // A flaky bug can also lie in the code that refuses the case.
    const bool needs_more_tries =
        tries < setup.tries &&
        (result.verdict.passed() || result.verdict.state == Verdict::State::refused);
    if (needs_more_tries && !settings_.is_interrupted()) continue;
    if (needs_more_tries) result.verdict.state = Verdict::State::cut_short;
    if (!result.verdict.failure && earlier_failure) {
      result = std::move(*earlier_failure);
      result.is_of_history = true;
    }
    result.tries = tries;
    result.modelled_cost = cost;
    return result;
  }
}

Result Harness::judge(const Trial& trial, const RunOutput& ran) {
  Result result{trial,
                judge_run(trial.test(), trial.references().back(), ran, contract().accuracy)};
  excuse(known_.met_by(trial), result);
  return result;
}

bool Harness::has_seen(const Signature& signature) const {
  return std::ranges::any_of(lanes_,
                             [&](const Lane& lane) { return lane.seen.contains(signature); });
}

std::vector<Result> Harness::take_failures_outside_runs() {
  std::vector<Result> results;
  for (Lane& lane : lanes_) {
    if (!lane.last_pass) continue;
    for (const Stop& stop : lane.worker.take_deaths_outside_runs()) {
      // Such a death has no case of its own, so the last pass stands in.
      Result result{.trial = *lane.last_pass, .runs_before = lane.history.most_runs()};
      record_stop(stop, result.verdict);
      if (result.verdict.failure && !has_seen(result.verdict.failure->signature()))
        results.push_back(std::move(result));
    }
  }
  return results;
}

std::vector<Result> Harness::wind_up(const How& how) {
  std::vector<Result> failures;
  confirm_leaks(how, failures);
  for (size_t lane = 0; lane < lanes(); ++lane) {
    if (lanes_[lane].has_refused_since && lanes_[lane].last_pass) {
      const Result again =
          run(*lanes_[lane].last_pass, {Depth::once, how.wait, how.deadline, lane});
      if (again.verdict.failure) failures.push_back(again);
      if (again.verdict.state == Verdict::State::refused)
        report_.reason = fmt::format("after {} cases it refuses one that it had run: {}",
                                     report_.cases, again.verdict.reason);
    }
    worker(lane).refresh();
  }
  std::ranges::move(take_failures_outside_runs(), std::back_inserter(failures));
  return failures;
}

}  // namespace quantcheck
