#include "properties/sketch.h"

#include "generators/shrinker.h"

namespace quantcheck {

Sketch sketch_of(Experiments experiments, const Result& failed,
                 const std::function<bool(const Result&)>& is_accounted_for) {
  constexpr int64_t kMostRuns = 80;
  const Failure failure = failed.verdict.failure.value_or(Failure{});
  experiments.stop_after_hangs(1);
  run_once_if_enough(experiments, failed);
  Needs left = needs_of(failed.trial.subject());
  Needs spare;
  const auto still_fails = [&](const Case& candidate) {
    const std::optional<Result> result = experiments.run(candidate);
    if (!result || !result->verdict.failure || !is_same_family(failure, *result->verdict.failure))
      return false;
    const Needs needs = needs_of(result->trial.subject());
    const bool is_own = !is_accounted_for(*result);
    if (is_own) left = needs;
    if (!is_own) spare |= left & ~needs;
    return is_own;
  };
  Shrinker shrinker(failed.trial.test(), experiments.contract(), still_fails, kMostRuns);
  shrinker.stop_when([&] { return experiments.is_stopped(); });
  cut_whole_features(shrinker);
  return {left, left & ~spare};
}

}  // namespace quantcheck
