// Step 2 of triage: finding out what a failure needs in order to show again.
#include <algorithm>
#include <cmath>

#include "properties/triage/reproducer.h"

namespace quantcheck {
namespace {

// Removes ever smaller groups of steps, as delta debugging does. Then it tries to run each
// remaining step only once.
void cut_history(Experiments& experiments, const Trial& trial, History& history) {
  const auto keep_if_enough = [&](History shorter) {
    const bool is_enough = !experiments.is_stopped() && experiments.shown_afresh(trial, {shorter});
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

// Tries the cheapest explanation first.
std::optional<Reproducer> find_needs(Experiments& experiments, const Result& failed) {
  const Trial& trial = failed.trial;
  const auto after_tries = [&](int64_t most) -> std::optional<Reproducer> {
    std::optional<Result> result = experiments.shown_afresh(trial, {.tries = most});
    if (!result) return std::nullopt;
    if (result->tries == 1 && experiments.always_shows_afresh(trial, {}, 1))
      return Reproducer{std::move(*result)};
    return count_tries(experiments, std::move(*result), 4 * most);
  };
  const auto after_steps = [&](size_t count) -> std::optional<Reproducer> {
    if (experiments.is_stopped() || failed.history.empty()) return std::nullopt;
    History history(failed.history.end() - std::min(count, failed.history.size()),
                    failed.history.end());
    std::optional<Result> result = experiments.shown_afresh(trial, {history});
    if (!result || !experiments.always_shows_afresh(trial, {history}, tuning::kAlikeRuns))
      return std::nullopt;
    cut_history(experiments, trial, history);
    return Reproducer{std::move(*result), history};
  };
  if (auto found = after_tries(tuning::kTriesIfFlaky)) return found;
  if (auto found = after_steps(tuning::kTriesIfFlaky)) return found;
  // The bug may need a certain number of calls, or it may be rare. So the case now gets as many
  // tries as its process had made runs.
  const int64_t tries = std::min(std::max(failed.runs_before, tuning::kTriesIfUnseen),
                                 affordable_tries(trial.test()));
  if (auto found = experiments.is_stopped() ? std::nullopt : after_tries(tries)) return found;
  experiments.begin_stage();
  return after_steps(SIZE_MAX);
}

}  // namespace

Result isolate_failing_case(Experiments& experiments, const Result& failed) {
  if (failed.verdict.failure->is_slow()) return failed;  // A hang would need the full wait again.
  const std::optional<Trial> trial = failed_equivalent(experiments.harness().worker(), failed);
  if (!trial || !experiments.harness().is_wanted(*trial)) return failed;
  std::optional<Result> alone = experiments.try_afresh(*trial, {});
  return experiments.shows(alone) ? up_to_failing_call(std::move(*alone)) : failed;
}

Reproducer deflake(Experiments& experiments, const Result& failed) {
  experiments.begin_stage();
  const std::optional<Reproducer> found = find_needs(experiments, failed);
  if (!found) return unrepeated(failed, !experiments.is_out_of_time());
  experiments.begin_stage();
  set_up_for(experiments, *found);
  return *found;
}

Reproducer as_saved(Experiments& experiments, const Result& failed, const CaseFile& file) {
  const bool is_of_history = std::ranges::any_of(
      file.history, [&](const Step& step) { return *step.test == failed.trial.test(); });
  // If a step of the history has failed, that step needs no history of its own.
  const bool is_own = failed.trial.test() == file.test || !is_of_history;
  Reproducer reproducer{failed, is_own ? file.history : History{},
                        file.finding ? file.finding->rate : 1};
  if (reproducer.rate == 1) reproducer.rate = 1 / static_cast<double>(failed.tries);
  set_up_for(experiments, reproducer);
  return reproducer;
}

Reproducer count_tries(Experiments& experiments, Result failed, int64_t most_tries) {
  most_tries = std::min(most_tries, std::max(failed.tries, affordable_tries(failed.trial.test())));
  int64_t tries = failed.tries;
  int failures = 1;
  bool is_regular = true;
  while (failures < (is_regular ? tuning::kAlikeRuns : tuning::kFailuresForRate) &&
         !experiments.is_stopped()) {
    const std::optional<Result> again =
        experiments.shown_afresh(failed.trial, {.tries = most_tries});
    is_regular = is_regular && again && again->tries == failed.tries;
    tries += again ? again->tries : most_tries;
    failures += again ? 1 : 0;
  }
  if (is_regular && failed.tries > 1) {
    const std::shared_ptr<const Case> own(failed.trial.solved(), &failed.trial.test());
    const History before{{own, failed.runs_before}};
    if (experiments.always_shows_afresh(failed.trial, {before}, tuning::kAlikeRuns))
      return {std::move(failed), before};
  }
  // The case has passed at least once before this, so that try counts too.
  return {std::move(failed), {}, std::max(failures / static_cast<double>(tries + 1), kLeastRate)};
}

void set_up_for(Experiments& experiments, const Reproducer& reproducer) {
  experiments.setup = {
      reproducer.history,
      reproducer.rate < 1 ? std::llround(tuning::kFailuresPerExperiment / reproducer.rate) : 1,
      !reproducer.history.empty()};
  experiments.depth = Depth::full;
  if (!reproducer.history.empty() || reproducer.rate < 1) return;
  // Most bugs show in any process and in the first run, so the cheapest ways go first.
  for (const bool is_fresh : {false, true}) {
    experiments.setup.is_fresh = is_fresh;
    for (const Depth depth : {Depth::once, Depth::full}) {
      // A wild access may shrink to an overrun at either end of a buffer, which needs all
      // placements.
      if (depth == Depth::once && reproducer.failure().is_wild_access) continue;
      experiments.depth = depth;
      if (experiments.shown_by(reproducer.test())) return;
    }
  }
}

bool prove_hang(Experiments& experiments, Reproducer& shrunk, const Reproducer& unshrunk) {
  if (shrunk.failure().is_proven) return true;
  for (const Reproducer* candidate : {&std::as_const(shrunk), &unshrunk}) {
    const Setup setup = setup_of(file_of(*candidate, experiments.harness().kernel()));
    std::optional<Result> result =
        experiments.try_afresh(candidate->result.trial, setup, Wait::full);
    if (!experiments.shows(result)) continue;
    shrunk = {std::move(*result), candidate->history, candidate->rate};
    return true;
  }
  return false;
}

}  // namespace quantcheck
