#include "properties/kernel_search.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "corpus/store.h"
#include "generators/fill.h"
#include "oracle/parallel.h"

namespace quantcheck {
namespace {

// A search gives up after this many attempts in a row that did not run.
constexpr int64_t kPatience = 5000;
constexpr int64_t kMostRepeatedHangs = 12;
constexpr Duration kWaitForKnownHang{500};
// A failure that comes and goes can take a minute to shrink.
constexpr Duration kLeastTimeForStage{2500};
constexpr int kStagesPerSearch = 50;
constexpr const char* kNoPath = "";

// A fault can hide another on its path. A finding's condition is only a guess, though, so the other
// cases ignore it.
constexpr double kAvoidingShare = 0.7;

int64_t largest_round(const SearchOptions& options, const SharedWork& shared) {
  if (shared.cases != nullptr) return 1;
  // A round holds on to each case that fails.
  if (options.suite && has_large_cases(*options.suite)) return 8;
  return shared.findings != nullptr ? 64 * options.jobs : 256;
}

// Kernels that share code would gain little from each meeting the same cases.
uint64_t seed_for(const KernelInfo& kernel, const SearchOptions& options) {
  return options.suite ? options.seed : Random(options.seed, fingerprint(kernel.name)).next();
}

std::deque<Worker> start_workers(const KernelInfo& kernel, const SearchOptions& options) {
  std::deque<Worker> workers;
  for (int job = 0; job < options.jobs; ++job) workers.emplace_back(kernel, options.timeout);
  return workers;
}

Pace::Load load_of(const Case& test) {
  return {work_of(test), test.threads > 1, most_wakings(test)};
}

double seconds_since(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

// One try at a case, as a lane hands it back.
struct KernelSearch::Attempt {
  enum class Fate : uint8_t { unwanted, excluded, stepped_around, checked };

  Fate fate = Fate::unwanted;
  int64_t index = 0;
  std::optional<Recipe> recipe;
  const KnownFinding* known = nullptr;
  std::string path;
  Coverage::Marks marks;
  Verdict verdict;
  Pace::Load load;
  bool is_grown = false;
  bool is_full_check = true;
  double drawing_seconds = 0;
  double seconds = 0;
  double total_seconds = 0;      // Also of one that did not run.
  std::optional<Trial> telling;  // If it failed, or shows that a finding's condition is too wide.
};

KernelSearch::KernelSearch(const KernelInfo& kernel, const SearchOptions& options,
                           SharedWork shared)
    : options_(options),
      shared_(shared),
      seed_(seed_for(kernel, options)),
      largest_round_(largest_round(options, shared)),
      wanted_(options.cases.value_or(options.time || options.suite ? INT64_MAX : kDefaultCases)),
      workers_(start_workers(kernel, options)),
      known_(options.known, kernel.name),
      explorer_(kernel.contract),
      triage_(workers_.front(), known_, options.interrupted),
      outcome_{.kernel = kernel} {
  if (!may_follow_the_clock()) return;
  triage_.limit_stages_to(std::max(kLeastTimeForStage, *options.time / kStagesPerSearch));
  explorer_.stay_in_corners();
}

double KernelSearch::turns_taken() const {
  constexpr double kLeastBreadth = 30;  // Even one path has its values and tails to search.
  // A kernel with many findings, or with some in large layers, is the last that should be searched
  // less.
  const double seconds =
      std::max(outcome_.seconds - triage_time_.total() - growth_budget_.seconds_in_cases(), 0.0);
  // Halfway between equal time and equal cases: a fast kernel has used up its corners sooner.
  const double effort = std::sqrt(seconds * static_cast<double>(attempts_));
  return effort / (kLeastBreadth + explorer_.breadth());
}

bool KernelSearch::step() {
  const Clock::time_point begin = Clock::now();
  if (!takes_cases_) {
    replay_known();
    takes_cases_ = options_.suite || explorer_.discover(random_, ask(workers_.front()));
  }
  const bool goes_on = *takes_cases_ && !is_over();
  if (goes_on) run_round();
  try_shared_findings();
  follow_leads();
  outcome_.seconds += seconds_since(begin);
  return goes_on;
}

KernelOutcome KernelSearch::finish() {
  outcome_.findings = triage_.take_findings();
  for (Finding& finding : outcome_.findings) save(finding);  // Later failures widen a condition.
  conclude();
  return std::move(outcome_);
}

// A search with a number of cases must give the same result on every run.
bool KernelSearch::may_follow_the_clock() const { return options_.time && !options_.cases; }

bool KernelSearch::is_out_of_time() const {
  if (options_.interrupted != nullptr && *options_.interrupted) return true;
  // However short the time, a kernel gets one case.
  return options_.time && outcome_.cases > 0 && Clock::now() - start_ >= *options_.time;
}

int64_t KernelSearch::attempts_left() const {
  if (!options_.suite) return INT64_MAX;
  const int64_t grid =
      (options_.suite->size - options_.shard + options_.shards - 1) / options_.shards;
  const bool repeats = (options_.cases || options_.time) && outcome_.cases > 0;
  return repeats ? INT64_MAX : grid - attempts_;
}

bool KernelSearch::is_over() const {
  return outcome_.cases >= wanted_ || attempts_left() <= 0 || is_out_of_time() ||
         idle_ >= kPatience || hangs_ >= kMostRepeatedHangs || (options_.stop_at_first && found_) ||
         // A select() that hangs would do so on every question.
         (outcome_.cases > 0 && workers_.front().select_hangs() >= kMostRepeatedHangs);
}

Ask KernelSearch::ask(Worker& worker, bool avoids_findings) const {
  return [this, &worker, avoids_findings](const Case& outline) -> Answer {
    const auto unmet = [&](std::optional<std::string> path) {
      return options_.where
                 ? options_.where->unmet_terms({worker.kernel(), outline, std::move(path), nullptr})
                 : 0;
    };
    if (const int count = unmet(std::nullopt)) return {std::nullopt, count};
    if (worker.select_hangs() >= kMostRepeatedHangs || is_out_of_time()) return {};
    std::optional<std::string> path = worker.select(outline);
    if (!path || unmet(path) > 0) return {};
    const Subject subject(worker.kernel(), outline, path, nullptr);
    if (avoids_findings && triage_.expects_failure(subject)) return {};
    return {path, 0, known_.covers(subject)};
  };
}

std::optional<Plan> KernelSearch::plan_case(Random& random, Worker& worker,
                                            Attempt& attempt) const {
  // A timeout that suits ordinary cases would accuse a slow kernel of a hang.
  attempt.is_grown = may_follow_the_clock() && !options_.timeout &&
                     random.chance(growth_budget_.share_of_cases(growth_.has_suspects()));
  const Ask asking = ask(worker, found_ && random.chance(kAvoidingShare));
  if (!attempt.is_grown) return explorer_.plan(random, asking);
  std::optional<Plan> plan = growth_.plan(random, asking, worker.contract());
  if (plan && !random.chance(growth_budget_.chance_on(plan->path, work_of(plan->outline))))
    plan.reset();
  return plan;
}

std::optional<Trial> KernelSearch::generate(Worker& worker, int64_t index, Attempt& attempt) const {
  Random random(seed_, index);
  if (const std::optional<Suite>& suite = options_.suite) {
    Case test = suite->outline(index, random);
    if (!ask(worker)(test).path) return std::nullopt;
    const auto solve = [&] {
      suite->fill(random, worker.contract(), test);
      return std::make_shared<const Solved>(std::move(test));
    };
    return Trial::of(worker, shared_.cases != nullptr
                                 ? shared_.cases->get(index, worker.contract(), solve)
                                 : solve());
  }
  std::optional<Plan> plan = plan_case(random, worker, attempt);
  if (!plan || !pace_.can_afford(plan->path, load_of(plan->outline), index / options_.shards))
    return std::nullopt;
  if (!attempt.is_grown) attempt.recipe = plan->recipe;
  fill(random, worker.contract(), plan->outline);
  return Trial::of(worker, std::move(plan->outline));
}

bool KernelSearch::steps_around(const Trial& trial) const {
  return triage_.steps_around(trial, detours_.has_had_enough(trial.path(), outcome_));
}

Verdict KernelSearch::run_checks(Worker& worker, const Trial& trial, bool in_full) const {
  const Avoid avoid = [&](const Case& twin) {
    if (!found_ && known_.is_empty()) return false;
    const std::optional<Trial> other = Trial::of(worker, twin);
    return !other || known_.covering(*other) != nullptr || steps_around(*other);
  };
  const Case& test = trial.test();
  if (in_full) return check(worker, test, trial.references(), avoid);
  return check_briefly(worker, test, trial.references(), avoid);
}

KernelSearch::Attempt KernelSearch::try_case(Worker& worker, int64_t index) const {
  const Clock::time_point drawn_from = Clock::now();
  Attempt attempt{.index = index};
  std::optional<Trial> trial = generate(worker, index, attempt);
  if (!trial || (options_.where && !options_.where->holds(trial->subject()))) return attempt;
  attempt.path = trial->path();
  attempt.known = known_.covering(*trial);
  if (attempt.known != nullptr || steps_around(*trial)) {
    attempt.fate =
        attempt.known != nullptr ? Attempt::Fate::excluded : Attempt::Fate::stepped_around;
    return attempt;
  }
  attempt.fate = Attempt::Fate::checked;
  attempt.load = load_of(trial->test());
  attempt.marks = Coverage::marks_of(trial->subject());
  const Clock::time_point begin = Clock::now();
  attempt.drawing_seconds = seconds_since(drawn_from);
  attempt.is_full_check = pace_.can_afford_full_check(attempt.load, index / options_.shards);
  attempt.verdict = run_checks(worker, *trial, attempt.is_full_check);
  attempt.verdict.got = {};
  attempt.seconds = seconds_since(begin);
  if (attempt.verdict.failure || triage_.would_learn_from_pass(*trial))
    attempt.telling = std::move(trial);
  return attempt;
}

void KernelSearch::run_round() {
  const int64_t size = std::min({std::max<int64_t>(attempts_ / 4, 2), largest_round_,
                                 wanted_ - outcome_.cases, attempts_left()});
  // Most paths are found early, so the questions thin out as the search goes on.
  if (!options_.suite)
    explorer_.survey(random_, ask(workers_.front()), attempts_ < 400 ? 3 * size + 16 : size / 4);
  if (shared_.paths != nullptr)
    explorer_.weigh_paths(shared_.paths->weigh(outcome_.kernel, explorer_.paths()));
  std::vector<Attempt> attempts(size);
  std::atomic<int> hangs = 0;
  parallel_for(attempts.size(), workers_.size(), [&](size_t lane, size_t i) {
    if (is_out_of_time() || hangs >= kMostRepeatedHangs) return;
    const int64_t index = (attempts_ + static_cast<int64_t>(i)) * options_.shards + options_.shard;
    const Clock::time_point begin = Clock::now();
    attempts[i] = try_case(workers_[lane], index);
    attempts[i].total_seconds = seconds_since(begin);
    const std::optional<Failure>& failure = attempts[i].verdict.failure;
    if (failure && failure->is_slow()) ++hangs;
  });
  attempts_ += size;
  for (Attempt& attempt : attempts) {
    if (!(options_.stop_at_first && found_)) record(attempt);
  }
  if (options_.on_progress) options_.on_progress(outcome_);
}

void KernelSearch::record(Attempt& attempt) {
  ++idle_;
  if (may_follow_the_clock()) record_time(attempt);
  if (attempt.fate == Attempt::Fate::stepped_around) {
    ++outcome_.stepped_around;
    detours_.count(attempt.path);
  }
  if (attempt.fate == Attempt::Fate::excluded) {
    ++outcome_.excluded;
    ++outcome_.exclusions[attempt.known->file.string()];
  }
  if (attempt.fate != Attempt::Fate::checked) return;
  if (!attempt.verdict.ran()) return outcome_.count_refusal(attempt.verdict.reason);
  if (attempt.verdict.outputs > 0 || attempt.verdict.failure || options_.where) idle_ = 0;
  outcome_.count(attempt.verdict, attempt.path, attempt.marks);
  triage_time_.count_case(attempt.path, attempt.verdict.failure.has_value());
  if (attempt.recipe) explorer_.remember(*attempt.recipe, attempt.path);
  if (may_follow_the_clock() && attempt.recipe && !attempt.verdict.failure)
    growth_.remember_pass(*attempt.recipe, attempt.path);
  const double triage_so_far = triage_time_.total();
  learn_from(attempt);
  if (attempt.is_grown) growth_budget_.record_other(triage_time_.total() - triage_so_far);
}

void KernelSearch::record_time(const Attempt& attempt) {
  const bool has_run = attempt.fate == Attempt::Fate::checked && attempt.verdict.ran();
  const double seconds = attempt.total_seconds;
  if (attempt.is_grown) {
    return has_run ? growth_budget_.record_grown(attempt.path, attempt.load.work, seconds)
                   : growth_budget_.record_other(seconds);
  }
  if (!has_run || attempt.verdict.failure) return;
  growth_budget_.record_ordinary(attempt.path, attempt.load.work, seconds);
  pace_.record(attempt.path, attempt.load, attempt.seconds);
  if (attempt.is_full_check && !options_.suite)
    pace_.record_full_check(attempt.load, attempt.drawing_seconds, attempt.seconds);
}

void KernelSearch::learn_from(Attempt& attempt) {
  if (attempt.verdict.failing_twin) {
    const Experiments experiments(workers_.front(), known_);
    if (const auto twin = experiments.run(*attempt.verdict.failing_twin))
      triage(*twin, attempt.index);
  }
  if (!attempt.telling) return;
  if (!attempt.verdict.failure) return triage_.learn_from_pass(*attempt.telling);
  triage({std::move(*attempt.telling), std::move(attempt.verdict)}, attempt.index);
}

void KernelSearch::triage(const Result& result, int64_t index) {
  if (!result.verdict.failure || (found_ && is_out_of_time())) return;
  if (result.verdict.failure->is_slow()) ++hangs_;
  const Clock::time_point begin = Clock::now();
  const std::string& path = result.trial.path();
  const Haste haste =
      may_follow_the_clock() ? triage_time_.haste_on(path, outcome_.seconds) : Haste::none;
  Finding* finding = triage_.add(result, outcome_.cases, haste);
  triage_time_.spend(path, seconds_since(begin));
  if (finding == nullptr) return;
  if (options_.suite && options_.suite->origin) finding->origin = options_.suite->origin(index);
  take_in(*finding);
  if (shared_.findings != nullptr) shared_.findings->post(outcome_.kernel, *finding);
}

void KernelSearch::follow_leads() {
  // A suite is asked about its own cases.
  if (options_.suite || options_.stop_at_first) return;
  while (const std::optional<Result> lead = triage_.take_lead()) {
    if (hangs_ >= kMostRepeatedHangs) return;
    if (!options_.where || options_.where->holds(lead->trial.subject())) triage(*lead, 0);
  }
}

void KernelSearch::try_shared_findings() {
  if (shared_.findings == nullptr || outcome_.cases == 0) return;
  for (const Finding& theirs : shared_.findings->news_for(outcome_.kernel, posts_seen_)) {
    if ((options_.stop_at_first && found_) || hangs_ >= kMostRepeatedHangs) break;
    // Once the time is up, only the verdict is worth a wait.
    if (theirs.failure.is_slow() && found_ && is_out_of_time()) continue;
    const Clock::time_point begin = Clock::now();
    Finding* finding = triage_.take_over(theirs, outcome_.cases);
    triage_time_.spend(finding != nullptr ? finding->path : kNoPath, seconds_since(begin));
    if (finding == nullptr) continue;
    if (finding->failure.is_slow()) ++hangs_;
    take_in(*finding);
    if (!is_same_failure(finding->failure, theirs.failure))
      shared_.findings->post(outcome_.kernel, *finding);
  }
}

void KernelSearch::take_in(Finding& finding) {
  found_ = true;
  explorer_.suspect(finding.test, finding.unshrunk ? &finding.unshrunk->test : nullptr,
                    finding.path);
  growth_.suspect(finding.test, finding.path);
  save(finding);
}

void KernelSearch::save(Finding& finding) {
  if (!options_.corpus) return;
  if (auto warning = save_finding(finding, outcome_.kernel, *options_.corpus))
    outcome_.warnings.push_back(std::move(*warning));
}

void KernelSearch::replay_known() {
  Worker& worker = workers_.front();
  for (const KnownFinding& known : options_.known) {
    if (!known.concerns(outcome_.kernel.name)) continue;
    const std::optional<Trial> trial = Trial::of(worker, known.test);
    if (!trial || !trial->any_call_meets(known.where)) continue;
    explorer_.suspect(known.test, nullptr, trial->path());
    growth_.suspect(known.test, trial->path());
    if (known.kernel != outcome_.kernel.name || !known.is_reproducible) continue;
    // Only a pass is news, so a known hang is not worth the full wait.
    const bool hangs = known.kind == name_of(Kind::timeout);
    const ScopedTimeout timeout(worker, hangs ? kWaitForKnownHang : options_.timeout);
    if (check(worker, known.test).outcome == Verdict::Outcome::passed) {
      outcome_.notes.push_back(fmt::format("known finding now passes: {}", known.file.string()));
    }
    worker.refresh();
  }
}

void KernelSearch::conclude() {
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
  warn(triage_.only_slow() > 0,
       fmt::format("{} large cases finished only after the timeout", triage_.only_slow()));
  warn(triage_.is_full(), std::string(Triage::kFullWarning));
  warn(std::max(hangs_, workers_.front().select_hangs()) >= kMostRepeatedHangs,
       "stopped early: the kernel keeps hanging");
  warn(idle_ >= kPatience, fmt::format("stopped early: {} cases in a row did not run", kPatience));
  warn(std::ranges::any_of(workers_, &Worker::has_stopped_in_overlap),
       "races may have been missed: the kernel did not complete when its threads were made to "
       "overlap");
  if (o.status() == Status::failed) return;
  std::ranges::move(doubts_about(o, options_.suite.has_value()), std::back_inserter(o.warnings));
}

}  // namespace quantcheck
