#include "properties/triage.h"

#include <algorithm>

#include "generators/edits.h"
#include "generators/growth.h"
#include "generators/overflow.h"
#include "oracle/validate.h"
#include "properties/same_fault.h"
#include "properties/sketch.h"

namespace quantcheck {
namespace {

constexpr size_t kManyFindings = 24;
constexpr size_t kMostFindings = 64;
constexpr int64_t kFewOnPath = 3;
constexpr int64_t kManyOnPath = 4;
constexpr int64_t kEnoughLargeCrashes = 2;
constexpr int64_t kTooManyTimeouts = 4;
constexpr int64_t kMostWidenings = 1000;
constexpr int kMostCorrections = 12;
constexpr int64_t kForgivenSurprises = 4;

// A library may have one kernel for each type of input.
Case as_taken_by(Worker& worker, const Case& theirs) {
  Case test = theirs;
  if (!worker.select(test) && !test.is_concat()) {
    const DType other = test.input().dtype == DType::u8 ? DType::s8 : DType::u8;
    for_each_input(test, [&](Tensor& input) { set_dtype(input, other); });
  }
  conform_weights(test, worker.contract());
  // The other tolerances hold only for the data that the output was fitted to.
  if (test != theirs) test.tolerance = Tolerance::steps;
  return test;
}

}  // namespace

bool is_worth_avoiding(const Finding& finding, bool only_hangs) {
  if (finding.failure.is_slow()) return true;
  // With no condition, the failure hangs on the data; a crash is then cheap enough to meet again.
  return !only_hangs && finding.failure.kind != Kind::mismatch && finding.condition != "true";
}

void Triage::Entry::relearn() {
  finding.condition = finding.diagnosis.region.condition();
  region = Condition::parse(finding.condition);
}

bool Triage::Entry::has_needs(const Trial& trial) const {
  // A hang is too dear to meet again, only to learn that it needs less.
  return finding.failure.is_slow() || finding.diagnosis.region.has_needs(trial.subject());
}

bool Triage::Entry::is_too_wide_for(const Trial& passing) const {
  return corrections < kMostCorrections && region.holds(passing.subject()) && !has_needs(passing);
}

bool Triage::Entry::expects_failure(const Subject& subject) const {
  // A condition that lets this many cases pass may be hiding a whole path.
  const bool is_reliable = surprises <= kForgivenSurprises + finding.duplicates / 4;
  return is_reliable && finding.condition != "true" && region.holds(subject) &&
         finding.diagnosis.region.has_needs(subject);
}

Triage::Entry* Triage::find_explanation(const Result& failed) {
  for (Entry& entry : entries_) {
    const Finding& finding = entry.finding;
    // Its needs count even where a model fits: one symptom can come from two faults.
    if (!entry.has_needs(failed.trial)) continue;
    // A model that predicts the outputs is better evidence than a region learnt from samples.
    const bool is_near =
        failed.trial.any_call_meets(entry.region) ||
        (finding.diagnosis.hypothesis != nullptr && failed.trial.path() == finding.path);
    if (is_near &&
        fits_diagnosis(finding.diagnosis, finding.failure, failed, worker_.contract().rounding)) {
      return &entry;
    }
  }
  return nullptr;
}

bool Triage::Entry::has_path_and_kind_of(const Result& failed) const {
  return finding.diagnosis.region.has_failed_on(failed.trial.path()) && failed.verdict.failure &&
         is_same_family(finding.failure, *failed.verdict.failure);
}

bool Triage::Entry::has_path_kind_and_needs_of(const Result& failed) const {
  return has_path_and_kind_of(failed) && has_needs(failed.trial);
}

// A fault of large layers seems to need whatever adds to their size, so needs tell none apart.
bool Triage::repeats_large_crashes(const Trial& trial, const Failure& failure) const {
  const auto is_alike = [&](const Entry& entry) {
    const Finding& finding = entry.finding;
    return finding.path == trial.path() && is_same_failure(finding.failure, failure) &&
           is_past_first_cache(finding.test);
  };
  return failure.kind != Kind::mismatch && is_past_first_cache(trial.test()) &&
         std::ranges::count_if(entries_, is_alike) >= kEnoughLargeCrashes;
}

// Where a failure has a finding's path, kind and needs, a sketch says if it needs more.
bool Triage::is_likely_a_duplicate(const Result& failed, const Failure& failure, Haste haste) {
  if (haste == Haste::only_if_few && count_with_path_and_kind_of(failed) >= kManyOnPath)
    return true;
  if (haste != Haste::none && repeats_large_crashes(failed.trial, failure)) return true;
  const bool is_crowded = haste >= Haste::only_if_apart || is_crowded_on(failed);
  if ((!is_crowded && haste == Haste::none) || likeness_of(failed) == Likeness::none) return false;
  Sketches& sketches = sketches_[{failed.trial.path(), failure.kind}];
  if (failure.is_slow() || (is_crowded && !sketches.ration.allows())) return is_crowded;
  const Sketch sketch = sketch_of(experiments_for_a_stage(), failed, [&](const Result& result) {
    return find_explanation(result) != nullptr;
  });
  const auto needs_the_same = [&](const Entry& entry) {
    return entry.has_path_and_kind_of(failed) &&
           entry.finding.diagnosis.region.has_form_between(sketch.proven, sketch.left);
  };
  const bool is_old =
      !sketches.seen.insert(sketch.proven).second || std::ranges::any_of(entries_, needs_the_same);
  sketches.ration.note(!is_old);
  // Few faults need threads or a layout, so two on one path that do are likely to be one.
  return is_old && (is_crowded || has_threads_or_layout(sketch.proven));
}

Triage::Likeness Triage::likeness_of(const Result& failed) const {
  Likeness likeness = Likeness::none;
  for (const Entry& entry : entries_) {
    if (!entry.has_path_kind_and_needs_of(failed)) continue;
    const Finding& finding = entry.finding;
    // Outside a finding's condition, a failure that looks different is likely to be another fault.
    if (failed.trial.any_call_meets(entry.region) ||
        fits_diagnosis(finding.diagnosis, finding.failure, failed, worker_.contract().rounding))
      return Likeness::close;
    likeness = Likeness::in_needs;
  }
  return likeness;
}

Experiments Triage::experiments_for_a_stage() const {
  Experiments experiments(worker_, known_);
  experiments.stop_on(interrupted_);
  experiments.limit_stages_to(stage_limit_);
  experiments.start_clock();
  return experiments;
}

Experiments Triage::experiments_apart(const Failure& studied) {
  Experiments experiments(worker_, known_, [this, &studied](const Result& result) {
    using enum Experiments::Account;
    const Entry* entry = find_explanation(result);
    if (entry != nullptr)
      return entry->finding.diagnosis.hypothesis != nullptr ? by_model : by_region;
    leads_.note(studied, result);
    return none;
  });
  experiments.limit_stages_to(stage_limit_);
  return experiments;
}

std::optional<Result> Triage::take_lead() {
  while (std::optional<Result> lead = leads_.take()) {
    if (count_with_path_and_kind_of(*lead) == 0) return lead;
  }
  return std::nullopt;
}

Triage::Entry* Triage::find_same_fault(const Finding& finding) {
  const auto same = std::ranges::find_if(entries_, [&](const Entry& entry) {
    const auto is_its = [&](const Result& result) { return find_explanation(result) == &entry; };
    return entry.finding.test == finding.test ||
           (is_same_fault(worker_.kernel(), entry.finding, finding) &&
            !differ_in_needs(experiments_for_a_stage(), entry.finding, finding, is_its));
  });
  return same == entries_.end() ? nullptr : &*same;
}

Finding* Triage::add(const Result& failed, int64_t cases_so_far, Haste haste) {
  if (!failed.verdict.failure) return nullptr;
  const Failure& failure = *failed.verdict.failure;
  const Case& test = failed.trial.test();
  if (failure.call < test.earlier_calls.size()) {
    const std::optional<Result> earlier =
        Experiments(worker_, known_).run(up_to_earlier_call(test, failure.call));
    if (earlier && earlier->verdict.failure) return add(*earlier, cases_so_far, haste);
  }
  if (Entry* entry = find_explanation(failed)) {
    if (++entry->finding.duplicates < kMostWidenings &&
        !failed.trial.any_call_meets(entry->region)) {
      entry->finding.diagnosis.region.add_failure(failed.trial.subject());
      entry->relearn();
    }
    return nullptr;
  }
  if (entries_.size() >= kMostFindings || is_likely_a_duplicate(failed, failure, haste))
    return nullptr;
  ShrinkRation& ration = rations_[{failed.trial.path(), failure.kind, likeness_of(failed)}];
  if (!ration.allows()) return nullptr;

  Experiments experiments = experiments_apart(failure);
  experiments.set_hurried(haste != Haste::none);
  const std::optional<Result> confirmed = confirm(experiments, test, failure);
  if (!confirmed) {
    note_unconfirmed(failed.trial, failure, cases_so_far);
    if (unconfirmed_ > 16) ration.note(false);
    return nullptr;
  }
  experiments.stop_on(interrupted_);
  const Result shrunk = shrink(experiments, *confirmed);
  if (is_only_slow(shrunk)) return nullptr;
  Entry* same = nullptr;
  Finding finding = examine_shrunk(experiments, shrunk, *confirmed, [&](const Finding& so_far) {
    same = find_same_fault(so_far);
    return same == nullptr;
  });
  // The survey's region can tie it to a finding that the shrunk case alone does not.
  if (same == nullptr) same = find_same_fault(finding);
  Finding* fresh = merge_or_keep(std::move(finding), same, cases_so_far);
  ration.note(fresh != nullptr);
  return fresh;
}

bool Triage::is_only_slow(const Result& failed) {
  const std::optional<Verdict> later =
      check_if_only_slow(worker_, failed.trial.test(), failed.verdict.failure.value_or(Failure{}),
                         known_.avoider(worker_));
  const bool passes = later && !later->failure;
  if (passes) ++only_slow_;
  return passes;
}

void Triage::note_unconfirmed(const Trial& trial, const Failure& failure, int64_t cases_so_far) {
  ++unconfirmed_;
  // A few timeouts that do not repeat are a busy machine; more are a deadlock that comes and goes.
  if (failure.kind == Kind::timeout && unconfirmed_ < kTooManyTimeouts) return;
  last_unconfirmed_ = finding_of(trial.test(), failure, trial.path());
  last_unconfirmed_->cases_until_found = cases_so_far;
  last_unconfirmed_->reproducible = false;
  if (!first_unconfirmed_) first_unconfirmed_ = last_unconfirmed_;
}

Finding* Triage::take_over(const Finding& theirs, int64_t cases_so_far) {
  if (entries_.size() >= kMostFindings) return nullptr;
  Experiments experiments = experiments_apart(theirs.failure);
  experiments.stop_on(interrupted_);
  experiments.set_hurried(true);
  experiments.set_repeats(theirs.intermittent ? kRepeatsIfIntermittent : 1);
  const Case test = as_taken_by(worker_, theirs.test);
  // Each run of a hang costs the full wait, so the first one has to confirm it.
  const bool is_slow = theirs.failure.is_slow();
  if (is_slow) worker_.refresh();
  const std::optional<Result> first = find_flaw(test) ? std::nullopt : experiments.run(test);
  if (!first || !first->verdict.failure) return nullptr;
  if (is_crowded_on(*first) && likeness_of(*first) != Likeness::none) return nullptr;
  const Failure& failure = *first->verdict.failure;
  if (!is_same_failure(theirs.failure, failure)) return add(*first, cases_so_far, Haste::brief);
  const std::optional<Result> confirmed = is_slow ? first : confirm(experiments, test, failure);
  if (!confirmed) {
    note_unconfirmed(first->trial, failure, cases_so_far);
    return nullptr;
  }
  const Result shrunk = test == theirs.test ? *confirmed : shrink(experiments, *confirmed);
  if (is_only_slow(shrunk)) return nullptr;
  Finding finding = examine_like(experiments, shrunk, theirs);
  Entry* same = find_same_fault(finding);
  return merge_or_keep(std::move(finding), same, cases_so_far);
}

Finding* Triage::merge_or_keep(Finding finding, Entry* same, int64_t cases_so_far) {
  if (same != nullptr) {
    same->finding.diagnosis.region.absorb(finding.diagnosis.region);
    same->relearn();
    ++same->finding.duplicates;
    return nullptr;
  }
  finding.cases_until_found = cases_so_far;
  return keep(std::move(finding));
}

Finding* Triage::keep(Finding finding) {
  Condition region = Condition::parse(finding.condition);
  entries_.push_back({std::move(finding), std::move(region)});
  return &entries_.back().finding;
}

bool Triage::would_learn_from_pass(const Trial& trial) const {
  return std::ranges::any_of(entries_, [&](const Entry& entry) {
    return entry.is_too_wide_for(trial) || entry.expects_failure(trial.subject());
  });
}

void Triage::learn_from_pass(const Trial& trial) {
  for (Entry& entry : entries_) {
    if (entry.expects_failure(trial.subject())) ++entry.surprises;
    if (!entry.is_too_wide_for(trial)) continue;
    ++entry.corrections;
    entry.finding.diagnosis.region.add_pass(trial.subject());
    entry.relearn();
  }
}

Finding* Triage::adopt(const Case& test, std::optional<Cause> cause) {
  Experiments experiments(worker_, known_);
  worker_.refresh();
  experiments.set_repeats(kRepeatsIfIntermittent);
  const std::optional<Result> result = experiments.run(test);
  if (!result || !result->verdict.failure || is_only_slow(*result)) return nullptr;
  experiments.set_repeats(1);
  experiments.stop_on(interrupted_);
  const std::optional<Observation> seen = result->observe(worker_.contract().rounding);
  const auto hypotheses = all_hypotheses();
  const auto named = std::ranges::find_if(hypotheses, [&](const Hypothesis& hypothesis) {
    return seen && hypothesis.cause == cause && hypothesis.explains(*seen);
  });
  return keep(examine(experiments, *result, test, named == hypotheses.end() ? nullptr : &*named));
}

std::vector<Finding*> Triage::findings() {
  std::vector<Finding*> all;
  for (Entry& entry : entries_) all.push_back(&entry.finding);
  return all;
}

bool Triage::steps_around(const Trial& trial, bool only_hangs) const {
  return std::ranges::any_of(entries_, [&](const Entry& entry) {
    return is_worth_avoiding(entry.finding, only_hangs) && trial.any_call_meets(entry.region) &&
           entry.has_needs(trial);
  });
}

bool Triage::expects_failure(const Subject& outline) const {
  return std::ranges::any_of(entries_,
                             [&](const Entry& entry) { return entry.expects_failure(outline); });
}

bool Triage::is_full() const { return entries_.size() >= kManyFindings; }

int64_t Triage::count_with_path_and_kind_of(const Result& failed) const {
  return std::ranges::count_if(
      entries_, [&](const Entry& entry) { return entry.has_path_and_kind_of(failed); });
}

// The many findings of a few paths must not shut out the first ones of another.
bool Triage::is_crowded_on(const Result& failed) const {
  return is_full() && count_with_path_and_kind_of(failed) >= kFewOnPath;
}

std::vector<Finding> Triage::take_findings() {
  std::vector<Finding> findings;
  findings.reserve(entries_.size());
  for (Entry& entry : entries_) {
    entry.finding.unshrunk.reset();
    findings.push_back(std::move(entry.finding));
  }
  entries_.clear();
  if (findings.empty() && first_unconfirmed_) findings.push_back(std::move(*first_unconfirmed_));
  return findings;
}

}  // namespace quantcheck
