#include "properties/triage/experiments.h"

#include <algorithm>

#include "oracle/validate.h"
#include "properties/check/damage.h"

namespace quantcheck {

Result up_to_failing_call(Result result) {
  const std::optional<Failure>& failure = result.verdict.failure;
  if (failure && failure->call < result.trial.test().earlier_calls.size())
    result.trial = result.trial.up_to(failure->call);
  return result;
}

std::optional<Trial> failed_equivalent(Worker& worker, const Result& failed) {
  const std::shared_ptr<const Case>& other = failed.verdict.failure->equivalent;
  return other ? failed.trial.equivalent(worker, *other) : std::nullopt;
}

std::optional<Observation> observe(const Result& result, const Accuracy& accuracy) {
  const Verdict& verdict = result.verdict;
  Observation seen{
      result.trial.test(), result.trial.references().back(), accuracy, verdict.got, {}};
  seen.test.tolerance = Tolerance::steps;
  if (!verdict.failure) return seen;
  if (!verdict.failure->has_wrong_values() ||
      verdict.failure->call != seen.test.earlier_calls.size())
    return std::nullopt;
  seen.got = verdict.failure->got;
  seen.wrong = verdict.failure->wrong;
  return seen;
}

std::optional<Observation> observe_failure(const Result& failed, const Accuracy& accuracy) {
  std::optional<Observation> seen = observe(failed, accuracy);
  if (!seen || failed.verdict.failure->property != Property::close_to_oracle) return seen;
  return ignoring_rounding(std::move(*seen));
}

int64_t affordable_tries(const Case& test) {
  return std::max(tuning::kTriesIfFlaky,
                  static_cast<int64_t>(tuning::kSecondsOfStage / modelled_seconds(test)));
}

Experiments::Experiments(Harness& harness, const Budget& budget, Failure failure)
    : studied(std::move(failure)), harness_(harness), budget_(budget) {
  begin_stage();
}

Experiments::Experiments(Harness& harness, const Budget& budget, const Result& failed)
    : Experiments(harness, budget, failed.verdict.failure.value()) {
  insists_ = failed.is_forced;
}

double Experiments::spent() const { return budget_.is_timed ? seconds_since(start_) : modelled_; }

void Experiments::begin_stage(double share) {
  stage_end_ = spent() + share * budget_.stage_seconds;
}

bool Experiments::is_stopped() const { return spent() >= stage_end_ || is_out_of_time(); }

bool Experiments::is_out_of_time() const {
  return budget_.is_past() || harness_.settings().is_interrupted();
}

std::optional<Result> Experiments::run(Case test, Claim enough, std::optional<Depth> at) {
  if (is_stopped() || find_flaw(test) || setup.tries > affordable_tries(test)) return std::nullopt;
  const std::optional<Trial> trial = Trial::of(harness_.worker(), std::move(test));
  if (!trial) return std::nullopt;
  std::optional<Result> result =
      harness_.run(*trial, setup,
                   {.depth = is_thorough() ? Depth::full : at.value_or(depth),
                    .wait = Wait::brief,
                    .deadline = budget_.deadline,
                    .insists = insists_,
                    .is_thorough = is_thorough(),
                    .worker_options = worker_options});
  modelled_ += result->modelled_cost;
  if (!result->verdict.ran()) return std::nullopt;
  if (!result->verdict.failure) return result;
  const bool is_studied = shows(result);
  result = up_to_failing_call(std::move(*result));
  const Claim claimed = claim ? claim(*result) : Claim::none;
  // A failure under changed options is no lead, since it would not replay.
  if (!is_studied && claimed == Claim::none && on_other_failure && worker_options == 0)
    on_other_failure(*result);
  return claimed >= enough ? std::nullopt : result;
}

bool Experiments::shows(std::optional<Result>& result) const {
  // An access that missed every guard page in a large case often hits one in a smaller case.
  return result && result->verdict.bring_forward([&](const Failure& failure) {
    return failure.signature() == studied.signature() ||
           (studied.is_wild_access && failure.property == Property::stays_in_bounds);
  });
}

Result Experiments::try_afresh(const Trial& trial, const Setup& with, Wait wait) {
  How how = budget_.late_runs();
  how.wait = studied.is_slow() ? wait : Wait::full;
  how.insists = insists_;
  how.is_thorough = is_thorough();
  Result result = harness_.run(trial, {with.history, with.tries, true}, how);
  modelled_ += result.modelled_cost;
  return result;
}

std::optional<Result> Experiments::shown_by(const Case& test) {
  std::optional<Result> result = run(test);
  return shows(result) && !result->is_of_history && result->trial.test() == test ? result
                                                                                 : std::nullopt;
}

std::optional<Result> Experiments::shown_afresh(const Trial& trial, const Setup& with) {
  std::optional<Result> result = try_afresh(trial, with);
  return shows(result) && !result->is_of_history ? result : std::nullopt;
}

bool Experiments::always_shows_afresh(const Trial& trial, const Setup& with, int runs) {
  for (int i = 0; i < runs && !is_stopped(); ++i) {
    if (!shown_afresh(trial, with)) return false;
  }
  return true;
}

Stacks Experiments::stacks_of(const Result& failed) {
  const Failure& failure = failed.verdict.failure.value();
  if (!failure.stop) return {};
  return find_stacks(harness_.worker(),
                     failure.equivalent ? *failure.equivalent : failed.trial.test(), *failure.stop,
                     budget_.late_runs().deadline);
}

}  // namespace quantcheck
