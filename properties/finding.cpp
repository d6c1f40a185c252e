#include "properties/finding.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "corpus/store.h"
#include "generators/shrinker.h"

namespace quantcheck {
namespace {

constexpr int64_t kShrinkBudget = 6000;
constexpr int64_t kHurriedRuns = 800;
constexpr int kMostShrinkHangs = 60;
constexpr int kHurriedHangs = 20;
// While another kind of failure is studied, each hang costs the full timeout.
constexpr int kMostStrayHangs = 2;
constexpr double kMostWorkOfClearHang = 20'000;
constexpr Duration kHastyTimeout{100};

// Waiting in full for every candidate that hangs would take hours.
class HastyTimeout {
 public:
  HastyTimeout(Worker& worker, const Failure& failure) : worker_(worker), usual_(worker.timeout()) {
    if (failure.is_slow())
      worker.set_timeout(std::min(usual_.value_or(kHastyTimeout), kHastyTimeout));
  }
  HastyTimeout(const HastyTimeout&) = delete;
  HastyTimeout& operator=(const HastyTimeout&) = delete;
  ~HastyTimeout() { worker_.set_timeout(usual_); }

 private:
  Worker& worker_;
  std::optional<Duration> usual_;
};

std::optional<Result> run_for(const Experiments& experiments, const Case& test,
                              const Failure& failure,
                              bool (*is_alike)(const Failure&, const Failure&)) {
  std::optional<Result> result = experiments.run(test);
  const bool fails =
      result && result->verdict.failure && is_alike(failure, *result->verdict.failure);
  return fails ? std::move(result) : std::nullopt;
}

// With `alone`, each step counts only if it fails in a fresh worker too.
std::optional<Result> shrink_once(Experiments experiments, const Case& start, Failure failure,
                                  bool alone) {
  Worker& worker = experiments.worker();
  const HastyTimeout hasty(worker, failure);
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
  experiments.is_hurried() ? shrinker.run_passes() : shrinker.run();
  return best;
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

// `explore` adds to the diagnosis what it learns from other cases.
template <class Explore>
Finding diagnosed(Experiments experiments, const Result& confirmed, const Case& unshrunk,
                  const Hypothesis* established, const Explore& explore) {
  const Failure failure = confirmed.verdict.failure.value_or(Failure{});
  Finding finding = finding_of(confirmed.trial.test(), failure, confirmed.trial.path());
  finding.intermittent = experiments.repeats() > 1;
  const HastyTimeout hasty(experiments.worker(), failure);
  if (!failure.is_slow()) experiments.stop_after_hangs(kMostStrayHangs);
  if (failure.is_slow() && experiments.is_hurried()) experiments.stop_after_hangs(kHurriedHangs);
  experiments.start_clock();
  finding.diagnosis = diagnose(experiments, confirmed, unshrunk, established);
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

bool is_only_slow(Worker& worker, const Finding& finding) {
  if (finding.failure.kind != Kind::timeout || worker.timeout() ||
      work_of(finding.test) <= kMostWorkOfClearHang)
    return false;
  worker.refresh();
  worker.set_timeout(10 * worker.timeout_for(finding.test));
  const bool completes = !worker.run(finding.test, WIRE_PLACEMENTS).stop;
  worker.set_timeout(std::nullopt);
  return completes;
}

Finding examine(const Experiments& experiments, const Result& confirmed, const Case& unshrunk,
                const Hypothesis* established) {
  return diagnosed(experiments, confirmed, unshrunk, established,
                   [&](const Experiments& limited, Finding& finding) {
                     survey(limited, confirmed, unshrunk, finding.diagnosis);
                   });
}

Finding examine_like(const Experiments& experiments, const Result& confirmed,
                     const Finding& theirs) {
  const Case& unshrunk = theirs.unshrunk ? theirs.unshrunk->test : theirs.test;
  const Result shrunk =
      confirmed.trial.test() == theirs.test ? confirmed : shrink(experiments, confirmed);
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
  return diagnosed(experiments, shrunk, unshrunk, theirs.diagnosis.hypothesis, explore);
}

Finding minimise(const Experiments& experiments, const Result& confirmed,
                 const std::function<bool(const Finding&)>& is_new) {
  const Case& unshrunk = confirmed.trial.test();
  const Failure failure = confirmed.verdict.failure.value_or(Failure{});
  const Result shrunk = shrink(experiments, confirmed);
  const auto explore = [&](const Experiments& limited, Finding& so_far) {
    if (!is_new || is_new(so_far)) return survey(limited, shrunk, unshrunk, so_far.diagnosis);
    so_far.diagnosis.region.add_failure(confirmed.trial.subject());
  };
  Finding finding = diagnosed(experiments, shrunk, unshrunk, nullptr, explore);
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
