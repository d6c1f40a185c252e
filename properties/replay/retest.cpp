#include "properties/replay/retest.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <fstream>

#include "generators/edits/edits.h"
#include "generators/values/fill.h"
#include "properties/sampler.h"
#include "properties/tuning.h"

namespace quantcheck {
namespace {

// A known finding's condition pins the library's version, so after an upgrade no case meets it. The
// condition then sees the kernel under its old version.
KernelIdentity identity_for(const Trial& trial, const FindingRecord& record,
                            const Condition& condition) {
  KernelIdentity identity = trial.subject().kernel;
  if (!record.version.empty() && !trial.any_call_meets(condition))
    identity.version = record.version;
  return identity;
}

// Only numbers such as 3.7.2, and dates, have an order. A commit's hash has none.
bool is_earlier(const std::string& version, const std::string& other) {
  const auto is_ordered = [](const std::string& text) {
    return text.find_first_not_of("0123456789.-") == std::string::npos &&
           text.find_first_of(".-") != std::string::npos;
  };
  return is_ordered(version) && is_ordered(other) && strverscmp(version.c_str(), other.c_str()) < 0;
}

class Retest {
 public:
  Retest(Harness& harness, const CaseFile& file, const KnownFinding* known, const How& how,
         Trial trial, std::vector<Result>& failures)
      : harness_(harness),
        file_(file),
        record_(record_of(file)),
        known_(known),
        how_(how),
        trial_(std::move(trial)),
        learnt_(learnt_condition(record_)),
        condition_(known != nullptr ? known->where : learnt_.value_or(Condition::parse("true"))),
        sampler_(harness.worker(), identity_for(trial_, record_, condition_), file.test, 1),
        failures_(failures) {
    how_.ignored = known;
    if (learnt_ && !trial_.any_call_meets(*learnt_)) learnt_.reset();
    // If the bug is a hang, only a pass would be news, so no run needs the full wait.
    if (signature_of(file_).kind == Kind::timeout) how_.wait = Wait::brief;
  }

  Standing run() {
    using enum Standing::State;
    const Setup setup = setup_of(file_);
    for (int i = 0; i < tuning::kProcessesToProveFix; ++i) {
      if (!reproducer_passes(setup)) return {open, doubt_};
    }
    for (int i = 0; i < tuning::kCasesToProveFix && is_affordable(i); ++i) {
      run_new_case(draw_new_case(i));
      if (i % 2 == 1 && !reproducer_passes({.is_fresh = false})) return {open, doubt_};
    }
    for (const CaseFile* other : known_ != nullptr ? cases_in(known_->file) : std::vector{&file_}) {
      if (other->test != file_.test) run_new_case(Trial::of(harness_.worker(), other->test));
    }
    Standing standing = weigh_passes(setup.tries > 1 || !setup.history.empty());
    standing.has_passed = true;
    return standing;
  }

 private:
  Standing weigh_passes(bool is_flaky) const {
    using enum Standing::State;
    const std::string& kernel = harness_.kernel().name;
    if (known_ != nullptr && !sampler_.is_inside(condition_, trial_))
      return {open, fmt::format("here its case takes the path {}, and is outside its condition",
                                trial_.path())};
    if (new_failures_ > 0) {
      return {is_flaky || shows_its_own_bug_ ? open : passes,
              fmt::format("{} of {} new cases like it still fail on {}", new_failures_,
                          new_failures_ + new_passes_, kernel)};
    }
    if (record_.kernel == kernel && !record_.path.empty() && record_.path != trial_.path())
      return {passes, fmt::format("it failed on the path {}, and here it takes {}", record_.path,
                                  trial_.path())};
    if (record_.kernel == kernel && !record_.isa.empty() && record_.isa != harness_.kernel().isa)
      return {passes, fmt::format("it failed with the ISA {}, and here {} uses {}", record_.isa,
                                  kernel, harness_.kernel().isa)};
    // One version of a library can choose other code, or other blocks, on another CPU.
    if (!record_.version.empty() && record_.version == harness_.kernel().version &&
        !record_.cpu.empty() && record_.cpu != cpu_name())
      return {passes, fmt::format("this same version, {}, failed on another CPU, {}",
                                  record_.version, record_.cpu)};
    if (is_earlier(harness_.kernel().version, record_.version))
      return {passes, fmt::format("it failed in {}, and {} is an earlier version", record_.version,
                                  harness_.kernel().version)};
    if (new_passes_ == 0) return {passes, "no new case like it could be run"};
    return {fixed};
  }

  // A few new cases are run however large they are.
  bool is_affordable(int cases_so_far) const {
    return cases_so_far < tuning::kCasesToProveFix / 8 || spent_ < tuning::kSecondsOfStage;
  }

  bool reproducer_passes(const Setup& setup) {
    How how = how_;
    how.insists = true;
    const Result result = harness_.run(trial_, setup, how);
    spent_ += result.modelled_cost;
    if (result.verdict.failure) {
      doubt_ = "it fails on " + harness_.kernel().name;
      failures_.push_back(result);
    } else if (result.excused || result.known_of_equivalent != nullptr) {
      doubt_ = "another known finding hides whether it fails: " +
               (result.excused ? result.known : result.known_of_equivalent)->path.string();
    } else if (!result.verdict.passed()) {
      doubt_ = "it did not run on " + harness_.kernel().name;
    }
    return doubt_.empty();
  }

  // Returns the reproducer with new data, or with one change. A change keeps rare values that a new
  // draw would not have.
  std::optional<Trial> variation(bool has_condition) {
    std::optional<Case> test = file_.test;
    if (has_condition && random_.chance(0.5)) {
      test = apply_edit(random_.element(edits_of(*test)), *test, harness_.contract());
    } else {
      fill(random_, harness_.contract(), *test);
    }
    if (!test || !sampler_.is_affordable(*test)) return std::nullopt;
    std::optional<Trial> trial = Trial::of(harness_.worker(), std::move(*test));
    return trial && sampler_.is_inside(condition_, *trial) ? trial : std::nullopt;
  }

  std::optional<Trial> draw_new_case(int index) {
    const bool has_condition = known_ != nullptr || condition_.text() != "true";
    return has_condition && index % 2 == 0 ? sampler_.inside(condition_) : variation(has_condition);
  }

  void run_new_case(const std::optional<Trial>& trial) {
    if (!trial) return;
    Result result = harness_.run(*trial, how_);
    spent_ += result.modelled_cost;
    new_passes_ += result.verdict.passed() ? 1 : 0;
    // Another known finding may excuse a failure that is this one's too.
    if (result.excused && known_ != nullptr && known_->excuses(result.excused->signature()))
      ++new_failures_;
    if (!result.verdict.failure) return;
    const bool is_alike = result.verdict.bring_forward([&](const Failure& failure) {
      return known_ != nullptr ? known_->excuses(failure.signature())
                               : failure.signature().kind == signature_of(file_).kind;
    });
    new_failures_ += is_alike ? 1 : 0;
    const bool has_its_shape = trial->test().input().shape == file_.test.input().shape &&
                               trial->test().weights.shape == file_.test.weights.shape &&
                               trial->test().windows == file_.test.windows;
    shows_its_own_bug_ |=
        is_alike && (has_its_shape || (learnt_ && trial->any_call_meets(*learnt_)));
    failures_.push_back(std::move(result));
  }

  Harness& harness_;
  const CaseFile& file_;
  const FindingRecord& record_;
  const KnownFinding* known_;
  How how_;
  Trial trial_;
  std::optional<Condition> learnt_;
  Condition condition_;
  Sampler sampler_;
  std::vector<Result>& failures_;
  Random random_{2};
  std::string doubt_;
  double spent_ = 0;
  int new_passes_ = 0;
  int new_failures_ = 0;
  bool shows_its_own_bug_ = false;
};

// Retests a known finding, once. `failures` gets the retest's failures, except for those that the
// finding still excuses.
const Standing& settle(Harness& harness, const KnownFinding& known, const How& how,
                       std::vector<Result>& failures) {
  const auto [entry, is_new] = harness.known().standings.try_emplace(&known);
  Standing& standing = entry->second;
  const std::string& kernel = harness.kernel().name;
  // If the case comes from another kernel, a pass of it says little.
  if (!is_new || !names_kernel(known.file, kernel)) return standing;
  std::vector<Result> seen;
  standing = retest(harness, reproducer_for(known.file, kernel), &known, how, seen);
  for (Result& result : seen) {
    const bool is_excused =
        standing.state == Standing::State::open &&
        (known.excuses(result.verdict.failure->signature()) || result.verdict.failure->is_slow());
    if (!is_excused) failures.push_back(std::move(result));
  }
  if (standing.state == Standing::State::open) return standing;
  harness.known().withdraw(known);
  const bool is_fixed = standing.state == Standing::State::fixed;
  if (is_fixed) harness.note_known(known, true);
  add_new(
      harness.report().warnings,
      {is_fixed
           ? fmt::format("known finding now passes: {}; `quantcheck known --prune` takes "
                         "it back",
                         known.path.string())
           : fmt::format(
                 "the case of the known finding {} passes, so it excuses nothing; "
                 "it is not fixed either, since {}; if the bug is gone, delete its `known` block",
                 known.path.string(), standing.doubt)});
  return standing;
}

}  // namespace

const std::string& cpu_name() {
  static const std::string name = [] {
    std::ifstream info("/proc/cpuinfo");
    std::string text;
    for (std::string line; std::getline(info, line) && !line.empty();) {
      const std::string key = line.substr(0, line.find('\t'));
      // The first three are x86's, and the last two are Arm's.
      if (key == "vendor_id" || key == "cpu family" || key == "model" || key == "CPU implementer" ||
          key == "CPU part")
        text += (text.empty() ? "" : "-") + line.substr(line.find(": ") + 2);
    }
    return text;
  }();
  return name;
}

Standing retest(Harness& harness, const CaseFile& file, const KnownFinding* known, const How& how,
                std::vector<Result>& failures) {
  if (file.finding && !file.finding->reproducible)
    return {.doubt = "its failure is too rare for a pass to mean much"};
  if (needs_baseline(signature_of(file)) && harness.worker().baseline() == nullptr)
    return {.doubt = "it is a difference from another kernel, which only --against shows"};
  std::optional<Trial> trial = Trial::of(harness.worker(), file.test);
  if (!trial) return {.doubt = harness.kernel().name + " does not take its case"};
  return Retest(harness, file, known, how, std::move(*trial), failures).run();
}

const Standing& standing_of(Harness& harness, const KnownFinding& known, const How& how) {
  std::vector<Result> unused;
  return settle(harness, known, how, unused);
}

std::vector<Result> try_known(Harness& harness, const How& how) {
  const std::string& kernel = harness.kernel().name;
  std::vector<Result> results;
  for (const KnownFinding* known : std::vector(harness.known().active())) {
    How insisting = how;
    insisting.insists = true;
    const bool is_run = names_kernel(known->file, kernel) && known->record().reproducible;
    // The reproducer goes first, since it decides whether the other cases are excused.
    std::vector<const CaseFile*> cases = cases_in(known->file);
    const CaseFile* reproducer = &reproducer_for(known->file, kernel);
    std::iter_swap(cases.begin(), std::ranges::find(cases, reproducer));
    for (const CaseFile* file : cases) {
      const std::optional<Trial> trial = Trial::of(harness.worker(), file->test);
      if (!trial) continue;
      if (!is_run) {
        if (file == reproducer && trial->any_call_meets(known->where))
          results.push_back({*trial, {.state = Verdict::State::known}});
        continue;
      }
      results.push_back(harness.run(*trial, setup_of(*file), insisting));
      if (file != reproducer) continue;
      if (results.back().verdict.passed()) {
        if (settle(harness, *known, how, results).has_passed) insisting.ignored = known;
      } else {
        harness.known().standings.try_emplace(known);
      }
    }
  }
  harness.worker().refresh();
  return results;
}

Result run_saved(Harness& harness, const Trial& trial, const Setup& setup) {
  for (How how{.insists = true};;) {
    Result result = harness.run(trial, setup, how);
    const KnownFinding* known = result.excused ? result.known : nullptr;
    const auto is_this_case = [&](const CaseFile* file) { return file->test == trial.test(); };
    // A finding whose own reproducer has just failed needs no retest.
    if (known != nullptr && !is_this_case(&reproducer_for(known->file, harness.kernel().name))) {
      const Standing& standing = standing_of(harness, *known);
      if (standing.state != Standing::State::open) continue;
      if (standing.has_passed && how.ignored == nullptr &&
          std::ranges::any_of(cases_in(known->file), is_this_case)) {
        how.ignored = known;
        continue;
      }
    }
    const std::vector<Result> deaths = harness.take_failures_outside_runs();
    return result.verdict.failure || deaths.empty() ? result : deaths.front();
  }
}

}  // namespace quantcheck
