#include "properties/finding.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "corpus/store.h"
#include "generators/fill.h"
#include "generators/shrinker.h"
#include "oracle/validate.h"
#include "properties/cause.h"

namespace quantcheck {
namespace {

constexpr int64_t kShrinkBudget = 6000;
constexpr int64_t kHurriedRuns = 800;
constexpr int kMostShrinkHangs = 60;
constexpr int kHurriedHangs = 20;
// While another kind of failure is studied, each hang costs the full timeout.
constexpr int kMostStrayHangs = 2;
constexpr Duration kHastyTimeout{100};

// Waiting in full for every candidate that hangs would take hours.
ScopedTimeout hasty_timeout(Worker& worker, const Failure& failure) {
  const std::optional<Duration> usual = worker.timeout();
  return {worker,
          failure.is_slow() ? std::min(usual.value_or(kHastyTimeout), kHastyTimeout) : usual};
}

std::optional<Result> run_for(const Experiments& experiments, const Case& test,
                              const Failure& failure,
                              bool (*is_alike)(const Failure&, const Failure&)) {
  std::optional<Result> result = experiments.run(test);
  const bool fails =
      result && result->verdict.failure && is_alike(failure, *result->verdict.failure);
  return fails ? std::move(result) : std::nullopt;
}

bool shows_with_any_data(const Experiments& experiments, const Case& start,
                         const Failure& failure) {
  if (failure.kind != Kind::mismatch) return true;
  Random random(3);
  for (int i = 0; i < 2; ++i) {
    Case redrawn = start;
    fill(random, experiments.contract(), redrawn);
    if (find_flaw(redrawn) || !run_for(experiments, redrawn, failure, shrinks_to)) return false;
  }
  return true;
}

// With `alone`, each step counts only if it fails in a fresh worker too.
std::optional<Result> shrink_once(Experiments experiments, const Case& start, Failure failure,
                                  bool alone) {
  Worker& worker = experiments.worker();
  const ScopedTimeout hasty = hasty_timeout(worker, failure);
  experiments.start_clock();
  const int own_hangs = experiments.is_hurried() ? kHurriedHangs : kMostShrinkHangs;
  experiments.stop_after_hangs(failure.is_slow() ? own_hangs : kMostStrayHangs);
  std::optional<Result> best;
  const auto still_fails = [&](const Case& candidate) {
    std::optional<Result> result = run_for(experiments, candidate, failure, shrinks_to);
    if (result && alone) {
      worker.refresh();
      result = run_for(experiments, candidate, failure, shrinks_to);
    }
    if (!result) return false;
    if (failure.is_wild_access) failure = result->verdict.failure.value_or(failure);
    best = std::move(result);
    return true;
  };
  Shrinker shrinker(
      start, experiments.contract(), still_fails,
      experiments.is_hurried() ? kHurriedRuns / experiments.repeats() : kShrinkBudget);
  shrinker.stop_when([&] { return experiments.is_stopped(); });
  if (experiments.is_hurried()) {
    shrinker.run_briefly(shows_with_any_data(experiments, start, failure));
  } else {
    shrinker.run();
  }
  return best;
}

// `explore` adds to the diagnosis what it learns from other cases.
template <class FindModel, class Explore>
Finding diagnosed(Experiments experiments, const Result& confirmed, const FindModel& find_model,
                  const Explore& explore) {
  const Failure failure = confirmed.verdict.failure.value_or(Failure{});
  Finding finding = finding_of(confirmed.trial.test(), failure, confirmed.trial.path());
  finding.intermittent = experiments.repeats() > 1;
  const ScopedTimeout hasty = hasty_timeout(experiments.worker(), failure);
  if (!failure.is_slow()) experiments.stop_after_hangs(kMostStrayHangs);
  if (failure.is_slow() && experiments.is_hurried()) experiments.stop_after_hangs(kHurriedHangs);
  experiments.start_clock();
  finding.diagnosis = diagnose(experiments, confirmed, find_model(experiments));
  experiments.start_clock();
  finding.condition = "true";
  explore(experiments, finding);
  finding.condition = finding.diagnosis.region.condition();
  return finding;
}

}  // namespace

Finding finding_of(const Case& test, const Failure& failure, std::string path) {
  Finding finding{test, failure, std::move(path)};
  finding.location = locate_errors(test, failure);
  finding.unshrunk_values = value_count(test);
  return finding;
}

void run_once_if_enough(Experiments& experiments, const Result& confirmed) {
  const Failure failure = confirmed.verdict.failure.value_or(Failure{});
  experiments.set_runs_once(true);
  const auto is_alike = [](const Failure& a, const Failure& b) {
    return a.property == b.property && is_same_failure(a, b);
  };
  if (!run_for(experiments, confirmed.trial.test(), failure, is_alike))
    experiments.set_runs_once(false);
}

std::optional<Result> confirm(Experiments& experiments, const Case& test, const Failure& failure) {
  const auto run_alone = [&] {
    experiments.worker().refresh();
    return run_for(experiments, test, failure, is_same_family);
  };
  experiments.set_repeats(1);
  std::optional<Result> result = run_alone();
  if (failure.is_slow()) return result;
  // Starting a framework afresh takes longer than a hundred runs.
  const auto run_again = [&] {
    return experiments.is_hurried() ? run_for(experiments, test, failure, is_same_family)
                                    : run_alone();
  };
  if (result && run_again() && run_again()) {
    if (experiments.is_hurried()) run_once_if_enough(experiments, *result);
    return result;
  }
  experiments.set_repeats(kRepeatsIfIntermittent);
  for (int i = 0; i < 4 && !result; ++i) result = run_alone();
  return result;
}

Result shrink(const Experiments& experiments, const Result& confirmed) {
  const Failure failure = confirmed.verdict.failure.value_or(Failure{});
  const Case& start = confirmed.trial.test();
  std::optional<Result> best = shrink_once(experiments, start, failure, false);
  if (!best || experiments.is_stopped()) return best.value_or(confirmed);
  // An earlier candidate may have damaged the process, and a case that was only slow is no hang.
  experiments.worker().refresh();
  best = run_for(experiments, best->trial.test(), failure, shrinks_to);
  if (!best && !failure.is_slow()) best = shrink_once(experiments, start, failure, true);
  return best.value_or(confirmed);
}

Finding examine(const Experiments& experiments, const Result& confirmed, const Case& unshrunk,
                const Hypothesis* established) {
  const auto find_model = [&](const Experiments& limited) {
    return find_cause(limited, confirmed, unshrunk, established);
  };
  return diagnosed(experiments, confirmed, find_model,
                   [&](const Experiments& limited, Finding& finding) {
                     survey(limited, confirmed, unshrunk, finding.diagnosis);
                   });
}

Finding examine_like(const Experiments& experiments, const Result& shrunk, const Finding& theirs) {
  const Case& unshrunk = theirs.unshrunk ? theirs.unshrunk->test : theirs.test;
  const auto explore = [&](const Experiments& limited, Finding& finding) {
    finding.unshrunk = theirs.unshrunk;
    Region region = theirs.diagnosis.region;
    region.rename_path(theirs.path, finding.path);
    finding.diagnosis.region.absorb(region);
    std::vector<Change> changes = single_changes(finding.test);
    // One cure for each parameter shows that it matters here too.
    std::set<std::string> subjects;
    std::erase_if(changes, [&](const Change& change) {
      return !theirs.diagnosis.cures.contains({change.subject, change.value}) ||
             !subjects.insert(change.subject).second;
    });
    find_cures(limited, shrunk, changes, finding.diagnosis);
  };
  const auto find_model = [&](const Experiments& limited) {
    const Hypothesis* model = theirs.diagnosis.hypothesis;
    return model == nullptr ? nullptr : find_cause(limited, shrunk, unshrunk, model);
  };
  return diagnosed(experiments, shrunk, find_model, explore);
}

Finding examine_shrunk(const Experiments& experiments, const Result& shrunk,
                       const Result& confirmed, const std::function<bool(const Finding&)>& is_new) {
  const Case& unshrunk = confirmed.trial.test();
  const Failure failure = confirmed.verdict.failure.value_or(Failure{});
  const auto explore = [&](const Experiments& limited, Finding& so_far) {
    if (!is_new || is_new(so_far)) return survey(limited, shrunk, unshrunk, so_far.diagnosis);
    so_far.diagnosis.region.add_failure(confirmed.trial.subject());
  };
  const auto find_model = [&](const Experiments& limited) {
    return find_cause(limited, shrunk, unshrunk, nullptr);
  };
  Finding finding = diagnosed(experiments, shrunk, find_model, explore);
  finding.unshrunk = confirmed.trial.solved();
  finding.unshrunk_values = value_count(unshrunk);
  finding.unshrunk_location = locate_errors(unshrunk, failure);
  return finding;
}

CaseFile case_file_of(const Finding& finding, const KernelIdentity& kernel) {
  const std::optional<Cause> cause = finding.diagnosis.cause;
  CaseFile file{finding.test};
  file.finding = {kernel.name,
                  std::string(name_of(finding.failure.kind)),
                  std::string(cause ? name_of(*cause) : ""),
                  kernel.version,
                  kernel.isa,
                  finding.path,
                  finding.condition,
                  std::nullopt,
                  finding.reproducible};
  file.note = finding.failure.detail;
  if (cause) file.note += ": " + finding.diagnosis.explanation;
  if (!finding.origin.empty()) file.note += " (found in " + finding.origin + ")";
  if (!finding.reproducible) file.note += " (seen once; it did not fail again in a fresh worker)";
  return file;
}

std::optional<std::string> save_finding(Finding& finding, const KernelIdentity& kernel,
                                        const std::filesystem::path& folder) {
  const CaseFile file = case_file_of(finding, kernel);
  try {
    finding.file = save_case(folder, file);
    return std::nullopt;
  } catch (const Error& error) {
    finding.file = save_case(std::filesystem::temp_directory_path(), file);
    return fmt::format("{}; saved as {} instead", error.what(), finding.file.string());
  }
}

}  // namespace quantcheck
