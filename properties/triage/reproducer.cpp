#include "properties/triage/reproducer.h"

#include <algorithm>

#include "generators/edits.h"
#include "generators/shrink/shrinker.h"
#include "generators/values/fill.h"
#include "oracle/validate.h"
#include "properties/replay/cpu.h"

namespace quantcheck {
namespace {

constexpr int kAlikeRuns = 3;         // In a row, to tell a rule from luck.
constexpr int kFailuresForRate = 12;  // Gives it to within about a third.
constexpr int kMostTriesToBeSure = 24;

std::optional<Result> shown_afresh(Experiments& experiments, const Trial& trial,
                                   const Setup& setup) {
  std::optional<Result> result = experiments.try_afresh(trial, setup);
  return experiments.shows(result) && result->trial.test() == trial.test() ? result : std::nullopt;
}

bool always_shows_afresh(Experiments& experiments, const Trial& trial, const Setup& setup,
                         int runs) {
  for (int i = 0; i < runs && !experiments.is_stopped(); ++i) {
    if (!shown_afresh(experiments, trial, setup)) return false;
  }
  return true;
}

std::optional<Result> shown_by(Experiments& experiments, const Case& test) {
  std::optional<Result> result = experiments.run(test);
  return experiments.shows(result) && result->trial.test() == test ? result : std::nullopt;
}

// Removes ever smaller runs of steps, as delta debugging does, and then repeats.
void cut_history(Experiments& experiments, const Trial& trial, History& history) {
  const auto keep_if_enough = [&](History shorter) {
    const bool is_enough = !experiments.is_stopped() && shown_afresh(experiments, trial, {shorter});
    if (is_enough) history = std::move(shorter);
    return is_enough;
  };
  for (ptrdiff_t size = (std::ssize(history) + 1) / 2; size > 0; size /= 2) {
    for (ptrdiff_t start = 0; start + size <= std::ssize(history) && history.size() > 1;) {
      History shorter = history;
      shorter.erase(shorter.begin() + start, shorter.begin() + start + size);
      if (!keep_if_enough(std::move(shorter))) start += size;
    }
  }
  for (size_t i = 0; i < history.size(); ++i) {
    History once = history;
    if (std::exchange(once[i].times, 1) > 1) keep_if_enough(std::move(once));
  }
}

void shrink_steps(Experiments& experiments, const Trial& trial, History& history) {
  for (Step& step : history) {
    const auto is_enough = [&](const Case& candidate) {
      const auto before = std::exchange(step.test, std::make_shared<Case>(candidate));
      if (shown_afresh(experiments, trial, {history})) return true;
      step.test = before;
      return false;
    };
    Shrinker shrinker(*step.test, experiments.contract(), is_enough, INT32_MAX);
    shrinker.stop_when([&] { return experiments.is_stopped(); });
    shrinker.run_briefly(false);
  }
}

// The case fails after some tries in one process: always after as many, or by chance.
Reproducer count_tries(Experiments& experiments, Result failed, int64_t most_tries) {
  most_tries = std::min(most_tries, std::max(failed.tries, affordable_tries(failed.trial.test())));
  int64_t tries = failed.tries;
  int failures = 1;
  bool is_regular = true;
  while (failures < (is_regular ? kAlikeRuns : kFailuresForRate) && !experiments.is_stopped()) {
    const std::optional<Result> again =
        shown_afresh(experiments, failed.trial, {.tries = most_tries});
    is_regular = is_regular && again && again->tries == failed.tries;
    tries += again ? again->tries : most_tries;
    failures += again ? 1 : 0;
  }
  if (is_regular && failed.tries > 1) {
    const std::shared_ptr<const Case> own(failed.trial.solved(), &failed.trial.test());
    const History before{{own, failed.runs_before}};
    if (always_shows_afresh(experiments, failed.trial, {before}, kAlikeRuns))
      return {std::move(failed), before};
  }
  // It has passed at least once, or its rate would not be asked.
  return {std::move(failed), {}, std::max(failures / static_cast<double>(tries + 1), kLeastRate)};
}

// Fresh processes are dear, so most runs share one, and fresh ones decide if those disagree.
bool always_shows(Experiments& experiments, const Result& result) {
  if (experiments.studied.is_expensive()) return true;
  const Setup usual = std::exchange(experiments.setup, {.is_fresh = false});
  int runs = 0;
  while (runs < kMostTriesToBeSure &&
         (experiments.is_stopped() || shown_by(experiments, result.trial.test())))
    ++runs;
  experiments.setup = usual;
  return runs == kMostTriesToBeSure ||
         always_shows_afresh(experiments, result.trial, {}, kMostTriesToBeSure);
}

bool shows_with_any_data(Experiments& experiments, const Case& start) {
  if (experiments.studied.kind != Kind::mismatch) return true;
  Random random(3);
  for (int i = 0; i < 2; ++i) {
    Case redrawn = start;
    fill(random, experiments.contract(), redrawn);
    if (!shown_by(experiments, redrawn)) return false;
  }
  return true;
}

// A cache that is keyed by shape goes stale only while the earlier case has the same.
History resized_along(History history, const Case& from, const Case& to) {
  for (Step& step : history) {
    if (from.is_concat() || step.test->is_concat() || geometry_of(*step.test) != geometry_of(from))
      continue;
    Case resized = *step.test;
    if (geometry_of(to).rank == geometry_of(from).rank) resize(resized, geometry_of(to));
    if (!find_flaw(resized)) step.test = std::make_shared<Case>(std::move(resized));
  }
  return history;
}

Result shrink_case(Experiments& experiments, Result best) {
  const auto still_fails = [&](const Case& candidate) {
    std::optional<Result> result = shown_by(experiments, candidate);
    History& history = experiments.setup.history;
    if (!result && !history.empty()) {
      History usual = std::exchange(history, resized_along(history, best.trial.test(), candidate));
      result = shown_by(experiments, candidate);
      if (!result) history = std::move(usual);
    }
    if (!result) return false;
    experiments.studied = *result->verdict.failure;
    best = std::move(*result);
    return true;
  };
  Shrinker shrinker(best.trial.test(), experiments.contract(), still_fails, INT32_MAX);
  shrinker.stop_when([&] { return experiments.is_stopped(); });
  shrinker.run_briefly(shows_with_any_data(experiments, best.trial.test()));
  shrinker.run();
  return best;
}

bool is_nth_run(const Reproducer& reproducer) {
  return reproducer.history.size() == 1 && *reproducer.history.front().test == reproducer.test();
}

std::optional<Reproducer> find_needs(Experiments& experiments, const Result& failed) {
  const Trial& trial = failed.trial;
  const auto after_tries = [&](int64_t most) -> std::optional<Reproducer> {
    std::optional<Result> result = shown_afresh(experiments, trial, {.tries = most});
    if (!result) return std::nullopt;
    if (result->tries == 1 && always_shows_afresh(experiments, trial, {}, 1))
      return Reproducer{std::move(*result)};
    return count_tries(experiments, std::move(*result), 4 * most);
  };
  const auto after_steps = [&](size_t count) -> std::optional<Reproducer> {
    if (experiments.is_stopped() || failed.history.empty()) return std::nullopt;
    History history(failed.history.end() - std::min(count, failed.history.size()),
                    failed.history.end());
    std::optional<Result> result = shown_afresh(experiments, trial, {history});
    if (!result || !always_shows_afresh(experiments, trial, {history}, kAlikeRuns))
      return std::nullopt;
    cut_history(experiments, trial, history);
    return Reproducer{std::move(*result), history};
  };
  if (auto found = after_tries(tuning::kTriesIfFlaky)) return found;
  if (auto found = after_steps(tuning::kTriesIfFlaky)) return found;
  // As many runs as the process had made reach a count of calls, and a rare chance too.
  const int64_t tries = std::min(std::max(failed.runs_before, tuning::kTriesIfUnseen),
                                 affordable_tries(trial.test()));
  if (auto found = experiments.is_stopped() ? std::nullopt : after_tries(tries)) return found;
  experiments.begin_stage();
  return after_steps(SIZE_MAX);
}

}  // namespace

void set_up_for(Experiments& experiments, const Reproducer& reproducer) {
  // Five failures are to be expected, so a pass is wrong once in 150.
  experiments.setup = {reproducer.history,
                       reproducer.rate < 1 ? std::llround(5 / reproducer.rate) : 1,
                       !reproducer.history.empty()};
  experiments.depth = Depth::full;
  if (!reproducer.history.empty() || reproducer.rate < 1) return;
  // The cheapest way that shows it. The plainest fault shows in any process, in the first run.
  for (const bool is_fresh : {false, true}) {
    experiments.setup.is_fresh = is_fresh;
    for (const Depth depth : {Depth::once, Depth::full}) {
      // It may turn into an overrun at either end of a buffer.
      if (depth == Depth::once && reproducer.failure().is_wild_access) continue;
      experiments.depth = depth;
      if (shown_by(experiments, reproducer.test())) return;
    }
  }
}

Reproducer unrepeated(const Result& failed, bool was_tried) {
  return {failed, was_tried ? History{} : failed.history, 1, false, was_tried};
}

Reproducer reproduce(Experiments& experiments, const Result& failed) {
  experiments.begin_stage();
  const std::optional<Reproducer> found = find_needs(experiments, failed);
  if (!found) return unrepeated(failed, !experiments.is_out_of_time());
  experiments.begin_stage();
  set_up_for(experiments, *found);
  return *found;
}

Reproducer shrink(Experiments& experiments, const Reproducer& start) {
  if (!start.is_reproducible) return start;
  experiments.begin_stage();
  // With a smaller case, the same count of calls takes other runs.
  if (is_nth_run(start))
    experiments.setup = {
        {}, 2 * start.history.front().times * (1 + std::ssize(start.test().earlier_calls))};
  for (bool is_last_try = false; !is_last_try; experiments.setup.is_fresh = true) {
    // An earlier candidate may have damaged the process; then each has to run in a new one.
    is_last_try = experiments.setup.is_fresh;
    experiments.studied = start.failure();
    const Trial best = shrink_case(experiments, start.result).trial;
    experiments.begin_stage();
    const int64_t tries = std::min(4 * std::max(experiments.setup.tries, tuning::kTriesIfFlaky),
                                   affordable_tries(best.test()));
    History history = experiments.setup.history;
    if (!history.empty()) shrink_steps(experiments, best, history);
    std::optional<Result> result =
        shown_afresh(experiments, best, {history, history.empty() ? tries : 1});
    if (!result) continue;
    const bool is_sure =
        !history.empty() || (result->tries == 1 && always_shows(experiments, *result));
    Reproducer shrunk = is_sure ? Reproducer{std::move(*result), history}
                                : count_tries(experiments, std::move(*result), tries);
    set_up_for(experiments, shrunk);
    return shrunk;
  }
  experiments.studied = start.failure();
  set_up_for(experiments, start);
  return start;
}

CaseFile file_of(const Reproducer& reproducer, const KernelIdentity& kernel) {
  const Failure& failure = reproducer.failure();
  return {.test = reproducer.test(),
          .finding = FindingRecord{.kernel = kernel.name,
                                   .kind = std::string(name_of(failure.kind)),
                                   .version = kernel.version,
                                   .isa = kernel.isa,
                                   .path = reproducer.result.trial.path(),
                                   .reproducible = reproducer.is_reproducible,
                                   .site = failure.site,
                                   .rate = reproducer.rate,
                                   .access = failure.access,
                                   .cpu = cpu_name()},
          .note = failure.detail,
          .history = reproducer.history};
}

}  // namespace quantcheck
