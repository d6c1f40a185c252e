#include "properties/experiment.h"

namespace quantcheck {

std::optional<Observation> Result::observe(Rounding rounding) const {
  Observation seen{trial.test(), trial.references().back(), rounding, verdict.got, {}};
  seen.test.tolerance = Tolerance::steps;
  if (!verdict.failure) return seen;
  const Failure& failure = *verdict.failure;
  if (!failure.has_wrong_values() || failure.call != seen.test.earlier_calls.size())
    return std::nullopt;
  seen.got = failure.got;
  seen.wrong = failure.wrong;
  return seen;
}

std::optional<Result> Experiments::run(Case test, Account enough) const {
  if (is_stopped()) return std::nullopt;
  std::optional<Trial> trial = Trial::of(worker_, std::move(test));
  if (!trial || known_.covering(*trial) != nullptr) return std::nullopt;
  Result result{std::move(*trial), {}};
  const Trial& tried = result.trial;
  const Avoid avoid = known_.avoider(worker_);
  for (int i = 0; i < repeats_ && result.verdict.outcome == Verdict::Outcome::passed; ++i) {
    result.verdict = runs_once_ ? check_once(worker_, tried.test(), tried.references(), avoid)
                                : check(worker_, tried.test(), tried.references(), avoid);
  }
  if (!result.verdict.ran() ||
      (result.verdict.failure && explained_ && explained_(result) >= enough))
    return std::nullopt;
  return result;
}

}  // namespace quantcheck
