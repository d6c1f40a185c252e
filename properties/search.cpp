#include "properties/search.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <mutex>

#include "generators/explorer.h"
#include "generators/fill.h"
#include "oracle/parallel.h"
#include "properties/suite_cases.h"
#include "properties/triage.h"

namespace quantcheck {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int64_t kLargestRound = 256;
// A search gives up after this many attempts in a row that did not run.
constexpr int64_t kPatience = 5000;
constexpr int64_t kMostRepeatedHangs = 12;

int64_t largest_round(const SearchOptions& options, bool in_step) {
  if (in_step) return 1;
  // A round holds on to each case that fails.
  return options.suite && has_large_cases(*options.suite) ? 8 : kLargestRound;
}

std::deque<Worker> start_workers(const KernelInfo& kernel, const SearchOptions& options,
                                 int count) {
  std::deque<Worker> workers;
  for (int job = 0; job < count; ++job) workers.emplace_back(kernel, options.timeout);
  return workers;
}

// One try at a case, as a lane hands it back.
struct Attempt {
  enum class Fate : uint8_t { unwanted, excluded, stepped_around, checked };

  Fate fate = Fate::unwanted;
  int64_t index = 0;
  std::optional<Recipe> recipe;
  const KnownFinding* known = nullptr;
  std::string path;
  Coverage::Marks marks;
  Verdict verdict;
  std::optional<Trial> failed;
};

// Works in rounds. Within one, each attempt depends only on its index and on what earlier rounds
// learnt, so the lanes may take them in any order.
class Search {
 public:
  Search(const KernelInfo& kernel, const SearchOptions& options, SuiteCases* shared = nullptr)
      : options_(options),
        shared_(shared),
        largest_round_(largest_round(options, shared != nullptr)),
        workers_(start_workers(kernel, options, shared != nullptr ? 1 : options.jobs)),
        known_(options.known, kernel.name),
        explorer_(kernel.contract),
        triage_(workers_.front(), known_, options.interrupted),
        outcome_{kernel} {
    wanted_ = options.cases.value_or(options.time || options.suite ? INT64_MAX : kDefaultCases);
  }

  // False once the search is over.
  bool step() {
    const Clock::time_point begin = Clock::now();
    if (!takes_cases_) {
      replay_known();
      takes_cases_ = options_.suite || explorer_.discover(random_, ask(workers_.front()));
    }
    const bool goes_on = *takes_cases_ && !is_over();
    if (goes_on) run_round();
    outcome_.seconds += std::chrono::duration<double>(Clock::now() - begin).count();
    return goes_on;
  }

  KernelOutcome finish() {
    outcome_.findings = triage_.take_findings();
    for (Finding& finding : outcome_.findings) save(finding);  // Later failures widen a condition.
    conclude();
    return std::move(outcome_);
  }

 private:
  bool is_out_of_time() const {
    if (options_.interrupted != nullptr && *options_.interrupted) return true;
    // However short the time, a kernel gets one case.
    return options_.time && outcome_.cases > 0 && Clock::now() - start_ >= *options_.time;
  }

  int64_t attempts_left() const {
    if (!options_.suite) return INT64_MAX;
    const int64_t grid =
        (options_.suite->size - options_.shard + options_.shards - 1) / options_.shards;
    const bool repeats = (options_.cases || options_.time) && outcome_.cases > 0;
    return repeats ? INT64_MAX : grid - attempts_;
  }

  bool is_over() const {
    return outcome_.cases >= wanted_ || attempts_left() <= 0 || is_out_of_time() ||
           idle_ >= kPatience || hangs_ >= kMostRepeatedHangs ||
           (options_.stop_at_first && found_) ||
           // A select() that hangs would do so on every question.
           (outcome_.cases > 0 && workers_.front().select_hangs() >= kMostRepeatedHangs);
  }

  Ask ask(Worker& worker) const {
    return [this, &worker](const Case& outline) -> Answer {
      const auto unmet = [&](std::optional<std::string> path) {
        return options_.where ? options_.where->unmet_terms(
                                    {worker.kernel(), outline, std::move(path), nullptr})
                              : 0;
      };
      if (const int count = unmet(std::nullopt)) return {std::nullopt, count};
      if (worker.select_hangs() >= kMostRepeatedHangs || is_out_of_time()) return {};
      std::optional<std::string> path = worker.select(outline);
      if (!path || unmet(path) > 0) return {};
      return {path, 0, known_.covers({worker.kernel(), outline, path, nullptr})};
    };
  }

  std::optional<Trial> generate(Worker& worker, int64_t index, Attempt& attempt) const {
    Random random(options_.seed, index);
    if (const std::optional<Suite>& suite = options_.suite) {
      Case test = suite->outline(index, random);
      if (!ask(worker)(test).path) return std::nullopt;
      const auto solve = [&] {
        suite->fill(random, worker.contract(), test);
        return std::make_shared<const Solved>(std::move(test));
      };
      return Trial::of(
          worker, shared_ != nullptr ? shared_->get(index, worker.contract(), solve) : solve());
    }
    std::optional<Plan> plan = explorer_.plan(random, ask(worker));
    if (!plan) return std::nullopt;
    attempt.recipe = plan->recipe;
    fill(random, worker.contract(), plan->outline);
    return Trial::of(worker, std::move(plan->outline));
  }

  // A crash's condition can be far too wide, and must not starve the search.
  bool steps_around(const Trial& trial) const {
    return triage_.steps_around(trial, outcome_.stepped_around > outcome_.cases + 50);
  }

  Attempt try_case(Worker& worker, int64_t index) const {
    Attempt attempt{.index = index};
    std::optional<Trial> trial = generate(worker, index, attempt);
    if (!trial || (options_.where && !options_.where->holds(trial->subject()))) return attempt;
    attempt.known = known_.covering(*trial);
    if (attempt.known != nullptr || steps_around(*trial)) {
      attempt.fate =
          attempt.known != nullptr ? Attempt::Fate::excluded : Attempt::Fate::stepped_around;
      return attempt;
    }
    attempt.fate = Attempt::Fate::checked;
    attempt.path = trial->path();
    attempt.marks = Coverage::marks_of(trial->subject());
    attempt.verdict = check(worker, trial->test(), trial->references(), [&](const Case& twin) {
      if (!found_ && known_.is_empty()) return false;
      const std::optional<Trial> other = Trial::of(worker, twin);
      return !other || known_.covering(*other) != nullptr || steps_around(*other);
    });
    attempt.verdict.got = {};
    if (attempt.verdict.failure) attempt.failed = std::move(trial);
    return attempt;
  }

  void run_round() {
    const int64_t size = std::min({std::max<int64_t>(attempts_ / 4, 2), largest_round_,
                                   wanted_ - outcome_.cases, attempts_left()});
    // Most paths are found early, so the questions thin out as the search goes on.
    if (!options_.suite)
      explorer_.survey(random_, ask(workers_.front()), attempts_ < 400 ? 3 * size + 16 : size / 4);
    std::vector<Attempt> attempts(size);
    std::atomic<int> hangs = 0;
    parallel_for(attempts.size(), workers_.size(), [&](size_t lane, size_t i) {
      if (is_out_of_time() || hangs >= kMostRepeatedHangs) return;
      const int64_t index =
          (attempts_ + static_cast<int64_t>(i)) * options_.shards + options_.shard;
      attempts[i] = try_case(workers_[lane], index);
      const std::optional<Failure>& failure = attempts[i].verdict.failure;
      if (failure && failure->is_slow()) ++hangs;
    });
    attempts_ += size;
    for (Attempt& attempt : attempts) {
      if (!(options_.stop_at_first && found_)) record(attempt);
    }
    if (options_.on_progress) options_.on_progress(outcome_);
  }

  void record(Attempt& attempt) {
    ++idle_;
    if (attempt.fate == Attempt::Fate::stepped_around) ++outcome_.stepped_around;
    if (attempt.fate == Attempt::Fate::excluded) {
      ++outcome_.excluded;
      ++outcome_.exclusions[attempt.known->file.string()];
    }
    if (attempt.fate != Attempt::Fate::checked) return;
    if (!attempt.verdict.ran()) return outcome_.count_refusal(attempt.verdict.reason);
    if (attempt.verdict.outputs > 0 || attempt.failed || options_.where) idle_ = 0;
    outcome_.count(attempt.verdict, attempt.path, attempt.marks);
    if (attempt.recipe) explorer_.remember(*attempt.recipe, attempt.path);
    if (attempt.verdict.failing_twin) {
      const Experiments experiments(workers_.front(), known_);
      if (const auto twin = experiments.run(*attempt.verdict.failing_twin))
        triage(*twin, attempt.index);
    }
    if (attempt.failed)
      triage({std::move(*attempt.failed), std::move(attempt.verdict)}, attempt.index);
  }

  void triage(const Result& result, int64_t index) {
    if (!result.verdict.failure || (found_ && is_out_of_time())) return;
    if (result.verdict.failure->is_slow()) ++hangs_;
    if (Finding* finding = triage_.add(result, outcome_.cases)) {
      found_ = true;
      if (options_.suite && options_.suite->origin) finding->origin = options_.suite->origin(index);
      save(*finding);
    }
  }

  void save(Finding& finding) {
    if (!options_.corpus) return;
    if (auto warning = save_finding(finding, outcome_.kernel, *options_.corpus))
      outcome_.warnings.push_back(std::move(*warning));
  }

  void replay_known() {
    Worker& worker = workers_.front();
    for (const KnownFinding& known : options_.known) {
      if (known.kernel != outcome_.kernel.name || !known.is_reproducible) continue;
      const std::optional<Trial> trial = Trial::of(worker, known.test);
      if (!trial || !trial->any_call_meets(known.where)) continue;
      if (check(worker, known.test).outcome == Verdict::Outcome::passed) {
        outcome_.notes.push_back(fmt::format("known finding now passes: {}", known.file.string()));
      }
      worker.refresh();
    }
  }

  void conclude() {
    KernelOutcome& o = outcome_;

    // Empty batches alone test nothing, unless they are what was asked for.
    if (o.outputs == 0 && o.findings.empty() && !options_.where) o.cases = 0;
    if (o.cases == 0) {
      const bool was_cut_short = options_.interrupted != nullptr && *options_.interrupted;
      o.skipped = was_cut_short ? "interrupted" : why_nothing_ran(o, options_.where.has_value());
      return;
    }
    const auto warn = [&](bool condition, std::string text) {
      if (condition) o.warnings.push_back(std::move(text));
    };
    warn(triage_.unconfirmed() > 0,
         fmt::format("{} failures did not repeat in a fresh worker", triage_.unconfirmed()));
    warn(triage_.is_full(), "further failures were not shrunk; mend these findings first");
    warn(std::max(hangs_, workers_.front().select_hangs()) >= kMostRepeatedHangs,
         "stopped early: the kernel keeps hanging");
    warn(idle_ >= kPatience,
         fmt::format("stopped early: {} cases in a row did not run", kPatience));
    if (o.status() == Status::failed) return;
    std::ranges::move(doubts_about(o, options_.suite.has_value()), std::back_inserter(o.warnings));
  }

  const SearchOptions& options_;
  SuiteCases* shared_;
  int64_t largest_round_;
  std::deque<Worker> workers_;
  const KnownSet known_;
  Explorer explorer_;
  Triage triage_;
  KernelOutcome outcome_;
  Clock::time_point start_ = Clock::now();
  Random random_{options_.seed};
  std::optional<bool> takes_cases_;
  int64_t wanted_ = 0;
  int64_t attempts_ = 0;
  int64_t idle_ = 0;
  int64_t hangs_ = 0;
  bool found_ = false;
};

bool is_available(const KernelInfo& kernel) { return kernel.unavailable.empty(); }

// Takes every kernel through each case before the next, so that they share its reference.
std::vector<KernelOutcome> search_in_step(const std::vector<KernelInfo>& kernels,
                                          const SearchOptions& options) {
  SuiteCases shared;
  std::vector<KernelOutcome> outcomes;
  std::vector<std::unique_ptr<Search>> searches;
  for (const KernelInfo& kernel : kernels) {
    outcomes.push_back({kernel, kernel.unavailable});
    searches.push_back(is_available(kernel) ? std::make_unique<Search>(kernel, options, &shared)
                                            : nullptr);
  }
  while (std::ranges::any_of(searches, [](const auto& s) { return s != nullptr; })) {
    parallel_for(searches.size(), options.jobs, [&](size_t, size_t i) {
      if (!searches[i] || searches[i]->step()) return;
      outcomes[i] = searches[i]->finish();
      searches[i].reset();
    });
    shared.clear();
  }
  return outcomes;
}

}  // namespace

KernelOutcome search(const KernelInfo& kernel, const SearchOptions& options) {
  if (!kernel.unavailable.empty()) return {kernel, kernel.unavailable};
  Search running(kernel, options);
  while (running.step()) {
  }
  return running.finish();
}

std::vector<KernelOutcome> search_all(const std::vector<KernelInfo>& kernels,
                                      const SearchOptions& options,
                                      const std::function<void(const KernelOutcome&)>& on_done) {
  const Clock::time_point start = Clock::now();
  if (options.suite && has_large_cases(*options.suite) &&
      std::ranges::count_if(kernels, is_available) > 1) {
    std::vector<KernelOutcome> outcomes = search_in_step(kernels, options);
    if (on_done) std::ranges::for_each(outcomes, on_done);
    return outcomes;
  }
  const int64_t lanes =
      std::clamp<int64_t>(std::ranges::count_if(kernels, is_available), 1, options.jobs);
  std::vector<KernelOutcome> outcomes(kernels.size());
  std::vector<bool> done(kernels.size());
  size_t reported = 0;
  std::mutex mutex;
  parallel_for(kernels.size(), lanes, [&](size_t, size_t i) {
    SearchOptions own = options;
    own.jobs = static_cast<int>(options.jobs / lanes);
    if (options.time) {
      const int64_t waiting = std::ranges::count_if(std::span(kernels).subspan(i), is_available);
      const auto left = *options.time - std::chrono::duration_cast<Duration>(Clock::now() - start);
      own.time = left / std::max<int64_t>((waiting + lanes - 1) / lanes, 1);
    }
    outcomes[i] = search(kernels[i], own);
    const std::lock_guard lock(mutex);
    done[i] = true;
    for (; reported < done.size() && done[reported]; ++reported) {
      if (on_done) on_done(outcomes[reported]);
    }
  });
  return outcomes;
}

}  // namespace quantcheck
