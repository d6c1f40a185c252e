// Step 3 of triage: making the failing case, and its history, as small as they can be.
#include <algorithm>

#include "generators/generator.h"
#include "generators/shrink/shrinker.h"
#include "generators/values/fill.h"
#include "oracle/validate.h"
#include "properties/triage/reproducer.h"

namespace quantcheck {
namespace {

void shrink_steps(Experiments& experiments, const Trial& trial, History& history) {
  for (Step& step : history) {
    const auto is_enough = [&](const Case& candidate) {
      const auto before = std::exchange(step.test, std::make_shared<Case>(candidate));
      if (experiments.shown_afresh(trial, {history})) return true;
      step.test = before;
      return false;
    };
    Shrinker shrinker(*step.test, experiments.contract(), is_enough, INT32_MAX);
    shrinker.stop_when([&] { return experiments.is_stopped(); });
    shrinker.run_briefly(false);
  }
}

// New processes are expensive, so the runs share one. Only if one of those runs passes do new
// processes decide.
bool always_shows(Experiments& experiments, const Result& result) {
  if (experiments.studied.is_expensive()) return true;
  const Setup usual = std::exchange(experiments.setup, {.is_fresh = false});
  int runs = 0;
  while (runs < tuning::kMostTriesToBeSure &&
         (experiments.is_stopped() || experiments.shown_by(result.trial.test())))
    ++runs;
  experiments.setup = usual;
  return runs == tuning::kMostTriesToBeSure ||
         experiments.always_shows_afresh(result.trial, {}, tuning::kMostTriesToBeSure);
}

bool shows_with_any_data(Experiments& experiments, const Case& start) {
  if (experiments.studied.kind != Kind::mismatch) return true;
  Random random(3);
  for (int i = 0; i < 2; ++i) {
    Case redrawn = start;
    fill(random, experiments.contract(), redrawn);
    if (!experiments.shown_by(redrawn)) return false;
  }
  return true;
}

// A cache that is keyed by shape goes stale only if the earlier case has the same shape. So the
// history's cases of that shape shrink along with the failing case.
History resized_along(History history, const Case& from, const Case& to) {
  for (Step& step : history) {
    if (geometry_of(*step.test) != geometry_of(from) ||
        output_shape(*step.test) != output_shape(from))
      continue;
    Case resized = *step.test;
    if (geometry_of(to).rank == geometry_of(from).rank)
      generator_of(to.op).resize_to(case_shape_of(to), Keep::start, resized);
    if (!find_flaw(resized)) step.test = std::make_shared<Case>(std::move(resized));
  }
  return history;
}

// Outside --where a case may fail by another bug, which would then hide the one that was found.
bool may_shrink_to(const Harness& harness, const Trial& smaller) {
  const auto& is_allowed = harness.settings().may_shrink_to;
  return harness.is_wanted(smaller) && (!is_allowed || is_allowed(smaller));
}

Result shrink_case(Experiments& experiments, Result best, bool is_brief = false) {
  const auto still_fails = [&](const Case& candidate) {
    std::optional<Result> result = experiments.shown_by(candidate);
    History& history = experiments.setup.history;
    if (!result && !history.empty()) {
      History usual = std::exchange(history, resized_along(history, best.trial.test(), candidate));
      result = experiments.shown_by(candidate);
      if (!result) history = std::move(usual);
    }
    if (!result || !may_shrink_to(experiments.harness(), result->trial)) return false;
    // An error beyond the tolerance must stay beyond it, since a misrounding may be another bug.
    if (best.verdict.failure->property == Property::close_to_oracle &&
        result->verdict.failure->property == Property::exact_rounding)
      return false;
    experiments.studied = *result->verdict.failure;
    best = std::move(*result);
    return true;
  };
  // An empty reproducer suggests that the bug needs an empty batch, and has another shape than the
  // same bug's other reproducers.
  for (const Variable& variable : variables_of(best.trial.test())) {
    if (variable.value >= variable.least) continue;
    const auto fill_up = [&](Case& t) { variable.set(t, variable.least, Keep::start); };
    if (const auto filled =
            apply_edit({.apply = fill_up}, best.trial.test(), experiments.contract()))
      still_fails(*filled);
  }
  Shrinker shrinker(best.trial.test(), experiments.contract(), still_fails, INT32_MAX);
  shrinker.stop_when([&] { return experiments.is_stopped(); });
  if (work_of(best.trial.test()) > tuning::kMostWorkToShrinkWhole) shrinker.cut_deeply();
  shrinker.run_briefly(shows_with_any_data(experiments, best.trial.test()));
  if (!is_brief) shrinker.run();
  return best;
}

bool is_nth_run(const Reproducer& reproducer) {
  return reproducer.history.size() == 1 && *reproducer.history.front().test == reproducer.test();
}

}  // namespace

Result shrink_briefly(Experiments& experiments, const Result& failed) {
  const Failure studied = experiments.studied;
  Result simplest = shrink_case(experiments, failed, true);
  experiments.studied = studied;
  return simplest;
}

Reproducer shrink(Experiments& experiments, const Reproducer& start) {
  if (!start.is_reproducible) return start;
  experiments.begin_stage();
  // This bug shows after some number of calls. A smaller case has fewer calls, so it gets more
  // tries.
  if (is_nth_run(start))
    experiments.setup = {
        {}, 2 * start.history.front().times * (1 + std::ssize(start.test().earlier_calls))};
  for (bool is_last_try = false; !is_last_try; experiments.setup.is_fresh = true) {
    // If the result does not show afresh, an earlier candidate has damaged the process. The second
    // try gives each candidate a new process.
    is_last_try = experiments.setup.is_fresh;
    experiments.studied = start.failure();
    const Trial best = shrink_case(experiments, start.result).trial;
    const bool is_partly_shrunk = experiments.is_stopped();
    experiments.begin_stage();
    const int64_t tries = std::min(4 * std::max(experiments.setup.tries, tuning::kTriesIfFlaky),
                                   affordable_tries(best.test()));
    History history = experiments.setup.history;
    if (!history.empty()) shrink_steps(experiments, best, history);
    std::optional<Result> result =
        experiments.shown_afresh(best, {history, history.empty() ? tries : 1});
    if (!result) continue;
    const bool is_sure =
        !history.empty() || (result->tries == 1 && always_shows(experiments, *result));
    Reproducer shrunk = is_sure ? Reproducer{std::move(*result), history}
                                : count_tries(experiments, std::move(*result), tries);
    shrunk.is_partly_shrunk = is_partly_shrunk;
    set_up_for(experiments, shrunk);
    return shrunk;
  }
  experiments.studied = start.failure();
  set_up_for(experiments, start);
  return start;
}

}  // namespace quantcheck
