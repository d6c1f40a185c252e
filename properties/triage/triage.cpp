#include "properties/triage/triage.h"

#include <algorithm>

#include "generators/edits.h"
#include "generators/overflow.h"
#include "oracle/validate.h"

namespace quantcheck {
namespace {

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

Specimen as_saved(Experiments& experiments, const Result& failed, const CaseFile& file) {
  const bool is_of_history = std::ranges::any_of(
      file.history, [&](const Step& step) { return *step.test == failed.trial.test(); });
  const bool is_own = failed.trial.test() == file.test || !is_of_history;
  Specimen specimen{failed, is_own ? file.history : History{},
                    file.finding ? file.finding->rate : 1};
  if (specimen.rate == 1) specimen.rate = 1 / static_cast<double>(failed.tries);
  set_up_for(experiments, specimen);
  return specimen;
}

// Wrong values have no site, so without a cause only a condition that held ties them to a fault.
bool is_loose(const Fault& fault) {
  const Diagnosis& diagnosis = fault.diagnosis;
  return fault.specimen.failure().signature() == Signature{Kind::mismatch, ""} &&
         !diagnosis.cause && !diagnosis.mostly_fails_anywhere &&
         !(diagnosis.condition && diagnosis.condition->mostly_fails_inside());
}

void diagnose_in_full(Experiments& experiments, Fault& fault) {
  fault.diagnosis = diagnose(experiments, fault.specimen,
                             fault.as_found ? fault.as_found->trial.test() : fault.specimen.test());
  complete(experiments, fault.specimen, fault.diagnosis);
}

std::optional<Trial> failed_twin(Worker& worker, const Result& failed) {
  const std::shared_ptr<const Case>& twin = failed.verdict.failure->twin;
  return twin ? failed.trial.twin(worker, *twin) : std::nullopt;
}

}  // namespace

bool Triage::has_signature(const Signature& signature) const {
  return std::ranges::any_of(faults_, [&](const Fault& fault) {
    return fault.specimen.failure().signature() == signature ||
           std::ranges::any_of(fault.variants, [&](const CaseFile& variant) {
             return signature_of(variant) == signature;
           });
  });
}

bool Triage::has_hang() const { return has_signature({Kind::timeout, ""}); }

Fault* Triage::find_explanation(const Result& failed, bool may_be_loose) {
  if (const std::optional<Trial> trial = failed_twin(harness_.worker(), failed)) {
    Result alone{*trial, failed.verdict};
    alone.verdict.failure->twin = nullptr;
    alone.verdict.failure->call = trial->test().earlier_calls.size();
    if (Fault* fault = find_explanation(alone, may_be_loose)) return fault;
  }
  const Traits needs = needs_of(failed.trial.subject());
  for (Fault& fault : faults_) {
    const Diagnosis& diagnosis = fault.diagnosis;
    // Its needs count even where a model fits: one symptom can come from two faults.
    if (fault.specimen.is_elusive() || (!may_be_loose && is_loose(fault)) ||
        fault.specimen.failure().signature() != failed.verdict.failure->signature() ||
        !has_all(needs, diagnosis.needs))
      continue;
    const bool is_inside = diagnosis.condition
                               ? failed.trial.any_call_meets(diagnosis.condition->condition)
                               : failed.trial.path() == fault.specimen.result.trial.path();
    if (is_inside && diagnosis.predicts(failed, harness_.contract().rounding)) return &fault;
  }
  return nullptr;
}

const Fault* Triage::expecting(const Subject& outline) const {
  const auto found = std::ranges::find_if(faults_, [&](const Fault& fault) {
    const std::optional<TestedCondition>& tested = fault.diagnosis.condition;
    return tested && tested->mostly_fails_inside() && tested->condition.holds(outline);
  });
  return found == faults_.end() ? nullptr : &*found;
}

void Triage::add(const Result& result, const std::string& origin) {
  if (!result.verdict.failure) return;
  for (const Failure& other : result.verdict.behind) {
    Result behind = result;
    behind.verdict.failure = other;
    behind.verdict.behind.clear();
    add(behind, origin);
  }
  const Result failed = up_to_failing_call(result);
  if (Fault* fault = find_explanation(failed)) {
    ++fault->duplicates;
    return;
  }
  std::deque<Waiting>& waiting =
      queues_[{failed.verdict.failure->signature(), failed.trial.path()}].failures;
  waiting.push_back({failed, origin, std::max<int64_t>(harness_.report().cases, 1)});
  if (waiting.size() <= tuning::kMostWaiting) return;
  // The largest would take longest to shrink, and is likeliest to hold several faults.
  waiting.erase(std::ranges::max_element(
      waiting, {}, [](const Waiting& one) { return work_of(one.result.trial.test()); }));
  ++harness_.report().not_looked_into;
}

Experiments Triage::experiments_on(const Failure& failure) {
  Experiments experiments(harness_, budget_, failure);
  experiments.claim = [this](const Result& result) {
    const Fault* fault = find_explanation(result);
    if (fault == nullptr) return Claim::none;
    return fault->diagnosis.model != nullptr ? Claim::by_model : Claim::by_condition;
  };
  // They wait until the look is over, since what it finds may explain them.
  experiments.on_other_failure = [this](const Result& result) {
    if (!follows_leads_ || !harness_.is_wanted(result.trial)) return;
    const auto is_alike = [&](const Result& lead) {
      return lead.verdict.failure->signature() == result.verdict.failure->signature();
    };
    if (std::ranges::none_of(leads_, is_alike)) leads_.push_back(result);
  };
  return experiments;
}

void Triage::look_into_waiting(double allowance) {
  for (;;) {
    for (const Result& lead : std::exchange(leads_, {})) {
      if (find_explanation(lead) == nullptr) add(lead);
    }
    const bool is_late = budget_.is_past() || harness_.settings().is_interrupted();
    Queue* next = nullptr;
    std::pair<bool, double> least;
    for (auto& [key, queue] : queues_) {
      // What has been found since may explain them.
      std::erase_if(queue.failures, [&](const Waiting& one) {
        Fault* fault = find_explanation(one.result);
        if (fault != nullptr) ++fault->duplicates;
        return fault != nullptr;
      });
      const std::pair rank(has_signature(key.first), queue.charge);
      const bool is_due =
          !rank.first || (!is_late && (fruitless_ < allowance || queue.charge == 0));
      if (queue.failures.empty() || !is_due || (next != nullptr && rank >= least)) continue;
      next = &queue;
      least = rank;
    }
    if (next == nullptr) return;
    // It stays in the queue meanwhile, in case the worker is lost.
    const Waiting waiting = next->failures.front();
    Experiments experiments = experiments_on(*waiting.result.verdict.failure);
    const bool is_new = look_into(waiting, experiments);
    next->failures.pop_front();
    next->charge += experiments.spent();
    if (!is_new) fruitless_ += experiments.spent();
  }
}

// A failure outside a fault's condition is still that fault if one condition fits both.
bool Triage::widens(Fault& fault, const Result& failed, Experiments& experiments) {
  Diagnosis& diagnosis = fault.diagnosis;
  if (fault.specimen.is_elusive() ||
      fault.specimen.failure().signature() != failed.verdict.failure->signature() ||
      !diagnosis.predicts(failed, harness_.contract().rounding) ||
      !diagnosis.region.admits(failed.trial.subject()))
    return false;
  diagnosis.region.add_failure(failed.trial.subject());
  diagnosis.needs &= needs_of(failed.trial.subject());
  const auto claim = std::exchange(experiments.claim, [&](const Result& result) {
    const Fault* other = find_explanation(result);
    return other == nullptr || other == &fault ? Claim::none : Claim::by_condition;
  });
  experiments.begin_stage();
  learn_condition(experiments, failed.trial.test(), diagnosis);
  experiments.claim = claim;
  ++fault.duplicates;
  fault.has_changed = true;
  return true;
}

void Triage::add_variant(Fault& fault, const Fault& other) {
  CaseFile file = file_of(fault, harness_.kernel());
  if (!add_as_variants(file, file_of(other, harness_.kernel())))
    ++harness_.report().not_looked_into;
  fault.has_changed |= file.variants.size() > fault.variants.size();
  fault.variants = std::move(file.variants);
}

// A hang counts only once it has had the full wait, in the form in which it is saved.
bool Triage::is_proven(Specimen& specimen, const Specimen& unshrunk, Experiments& experiments) {
  if (specimen.failure().is_proven) return true;
  for (const Specimen* candidate : {&std::as_const(specimen), &unshrunk}) {
    const Setup setup = setup_of(file_of(*candidate, harness_.kernel()));
    std::optional<Result> result =
        experiments.try_afresh(candidate->result.trial, setup, Wait::full);
    if (!experiments.shows(result)) continue;
    specimen = {std::move(*result), candidate->history, candidate->rate};
    return true;
  }
  return false;
}

Fault* Triage::find_by_file(const CaseFile& file, Sameness least) {
  const auto found = std::ranges::find_if(faults_, [&](const Fault& fault) {
    return sameness(file_of(fault, harness_.kernel()), file) >= least;
  });
  return found == faults_.end() ? nullptr : &*found;
}

bool Triage::joins_a_fault(Fault& fresh, Experiments& experiments) {
  const Specimen& specimen = fresh.specimen;
  if (Fault* same = find_by_file(file_of(fresh, harness_.kernel()), Sameness::same)) {
    if (specimen.is_elusive() || !widens(*same, specimen.result, experiments)) ++same->duplicates;
    return true;
  }
  // The shrink has stayed clear of the faults so far. If it meets one once it may, it is either
  // that fault or one next to it.
  Fault* met = nullptr;
  if (!specimen.is_elusive() && has_signature(specimen.failure().signature())) {
    const Specimen normal{normal_form(experiments, specimen)};
    met = find_explanation(normal.result, true);
    if (met == nullptr) met = find_by_file(file_of(normal, harness_.kernel()), Sameness::same);
  }
  const bool is_alike = met != nullptr &&
                        (!fresh.diagnosis.cause || fresh.diagnosis.cause == met->diagnosis.cause) &&
                        met->diagnosis.predicts(specimen.result, harness_.contract().rounding);
  const bool has_widened = is_alike && widens(*met, specimen.result, experiments);
  if (has_widened && met->diagnosis.model != nullptr) return true;
  const bool may_need_more =
      !is_alike || features_among(fresh.diagnosis.needs & ~met->diagnosis.needs).any();
  // A crash inside a fault's condition is its variant, whatever its own condition may be.
  const Fault* around = expecting(specimen.result.trial.subject());
  const bool is_variant =
      specimen.failure().kind == Kind::crash && around != nullptr &&
      find_by_file(file_of(fresh, harness_.kernel()), Sameness::maybe) == around;
  if (may_need_more && !is_variant) complete(experiments, specimen, fresh.diagnosis);
  // Without a model, only its own need for a feature shows that it did not just slip into that one.
  if (!is_alike || (fresh.diagnosis.proven_needs & ~met->diagnosis.needs).any()) {
    met = find_by_file(file_of(fresh, harness_.kernel()), Sameness::maybe);
  }
  if (met == nullptr) return false;
  if (!is_proven(fresh.specimen, fresh.specimen, experiments)) return true;
  // The one that shows far more often goes first, since it has the better diagnosis.
  if (specimen.rate_alone() > 2 * met->specimen.rate_alone()) {
    std::swap(met->specimen, fresh.specimen);
    std::swap(met->diagnosis, fresh.diagnosis);
    std::swap(met->as_found, fresh.as_found);
  }
  add_variant(*met, fresh);
  return true;
}

// A twin that fails by itself is the case to shrink: its path and features are the fault's.
Result Triage::without_bystander(const Result& failed, Experiments& experiments) {
  if (failed.verdict.failure->is_slow()) return failed;  // It would need its full wait again.
  const std::optional<Trial> trial = failed_twin(harness_.worker(), failed);
  if (!trial || !harness_.is_wanted(*trial)) return failed;
  std::optional<Result> alone = experiments.try_afresh(*trial, {});
  return experiments.shows(alone) ? up_to_failing_call(std::move(*alone)) : failed;
}

bool Triage::look_into(const Waiting& waiting, Experiments& experiments) {
  const Result failed = without_bystander(waiting.result, experiments);
  const Traits needs = needs_of(failed.trial.subject());
  for (Fault& fault : faults_) {
    if (fault.diagnosis.model != nullptr && has_all(needs, fault.diagnosis.needs) &&
        widens(fault, failed, experiments))
      return false;
  }
  const Specimen found = reproduce(experiments, failed);
  // A timeout after a brief wait, which does not even repeat, was a busy machine.
  if (!found.is_reproducible && !failed.verdict.failure->is_proven) return false;
  Fault fault{.specimen = shrink(experiments, found),
              .as_found = failed,
              .origin = waiting.origin,
              .cases_until_found = waiting.cases_so_far};
  fault.diagnosis = diagnose(experiments, fault.specimen, failed.trial.test());
  if (joins_a_fault(fault, experiments)) return false;
  const Case diagnosed = fault.specimen.test();
  if (!is_proven(fault.specimen, found, experiments)) {
    if (!failed.verdict.failure->is_proven) return false;
    fault.specimen = unrepeated(failed, !experiments.is_out_of_time());
  }
  if (fault.specimen.test() != diagnosed) fault.diagnosis = {.needs = needs};
  faults_.push_back(std::move(fault));
  return true;
}

void Triage::try_entry(const Entry& entry) {
  const bool is_named = names_kernel(entry.file, harness_.kernel().name);
  bool has_passed = false;
  bool has_other_outcome = false;
  for (const CaseFile* file : cases_in(entry.file)) {
    const FindingRecord record = file->finding.value_or(FindingRecord{});
    const Signature theirs = signature_of(*file);
    // Those take long to try, and the search meets them or not by itself.
    const bool is_dear = theirs.kind == Kind::timeout || !record.reproducible;
    if (budget_.is_past(tuning::kGrace) || harness_.settings().is_interrupted()) return;
    if (is_dear && !is_named) continue;
    const bool is_guard = entry.is_stored && guards(entry.file, *file, harness_.kernel().name);
    Case test = as_taken_by(harness_.worker(), file->test);
    // What runs is then only a likeness of the saved case.
    if (is_guard && test != file->test) harness_.exempt_regression(entry.path, file->test);
    const std::optional<Trial> trial =
        find_flaw(test) ? std::nullopt : Trial::of(harness_.worker(), std::move(test));
    if (!trial && is_guard) harness_.note_refused_regression(entry.path, file->test);
    has_other_outcome |= trial && !harness_.is_wanted(*trial);
    if (!trial || !harness_.is_wanted(*trial)) continue;
    Setup setup = setup_of(*file);
    setup.is_fresh = is_named || !setup.history.empty();
    // Only `replay` waits for the rarest failures, so here their passes mean nothing.
    const int64_t affordable = std::max(tuning::kTriesIfUnseen, affordable_tries(trial->test()));
    has_other_outcome |= setup.tries > affordable;
    setup.tries = std::min(setup.tries, affordable);
    Result result = harness_.run(*trial, setup, budget_.late_runs());
    const Verdict::Outcome outcome = result.verdict.outcome;
    if (outcome == Verdict::Outcome::refused && is_guard)
      harness_.note_refused_regression(entry.path, file->test);
    if (outcome == Verdict::Outcome::outside_contract && is_guard)
      harness_.exempt_regression(entry.path, file->test);
    const bool is_whole_pass = outcome == Verdict::Outcome::passed && result.twins_known == nullptr;
    (is_whole_pass ? has_passed : has_other_outcome) = true;
    if (!result.verdict.failure) continue;
    result.verdict.bring_forward(
        [&](const Failure& failure) { return failure.signature() == theirs; });
    const Failure failure = *result.verdict.failure;
    const Diagnosis* diagnosed =
        file == &entry.file && entry.diagnosis ? &*entry.diagnosis : nullptr;
    const bool is_theirs =
        failure.signature().kind == theirs.kind && result.trial.test() == trial->test() &&
        (failure.kind == Kind::crash || record.site.empty() || failure.site == record.site) &&
        (diagnosed == nullptr || diagnosed->predicts(result, harness_.contract().rounding));
    if (!is_theirs || (!is_named && find_explanation(result) != nullptr)) {
      add(result);
      continue;
    }
    Experiments experiments = experiments_on(failure);
    Fault fault{.specimen = setup.is_fresh ? as_saved(experiments, result, *file)
                                           : reproduce(experiments, result),
                .cases_until_found = std::max<int64_t>(harness_.report().cases, 1),
                .entry = entry.number};
    if (diagnosed == nullptr) {
      diagnose_in_full(experiments, fault);
    } else {
      fault.diagnosis = {diagnosed->cause, diagnosed->model, diagnosed->explanation};
      fault.diagnosis.needs = diagnosed->needs & needs_of(trial->subject());
      fault.diagnosis.stack = experiments.stack_of(fault.specimen.result);
      fault.diagnosis.region = diagnosed->region;
      fault.diagnosis.region.rename_path(entry.diagnosed_path, trial->path());
      fault.diagnosis.region.add_failure(trial->subject());
      experiments.begin_stage(0.25);
      if (!fault.specimen.is_elusive())
        learn_condition(experiments, trial->test(), fault.diagnosis);
    }
    faults_.push_back(std::move(fault));
    return;
  }
  if (has_passed && !has_other_outcome) harness_.report().passed_files.push_back(entry.path);
}

void Triage::try_left_over(const SavedCase& saved) {
  const std::optional<Trial> trial = Trial::of(harness_.worker(), saved.file.test);
  if (!trial) return;
  const Result result =
      harness_.run(*trial, {.tries = tuning::kTriesByChance}, budget_.late_runs());
  add(result);
  const Verdict::Outcome outcome = result.verdict.outcome;
  if (outcome == Verdict::Outcome::passed) harness_.report().passed_files.push_back(saved.path);
  if (result.verdict.ran() || outcome == Verdict::Outcome::known)
    harness_.report().tried_files.push_back(saved.path);
}

void Triage::conclude() {
  for (auto& [key, queue] : queues_) {
    for (const Waiting& waiting : std::exchange(queue.failures, {})) {
      if (has_signature(key.first) || !waiting.result.verdict.failure->is_proven) {
        ++harness_.report().not_looked_into;
      } else {
        faults_.push_back({.specimen = unrepeated(waiting.result, false),
                           .origin = waiting.origin,
                           .cases_until_found = waiting.cases_so_far});
      }
    }
  }
}

Fault examine(Harness& harness, const Result& failed, const CaseFile& file) {
  // Diagnosis runs hundreds of variations, which for a layer of a real model would take minutes.
  const bool is_cheap = work_of(failed.trial.test()) < 1e6 && !failed.verdict.failure->is_slow();
  const Budget budget{.stage_seconds = is_cheap ? tuning::kSecondsOfStage : 0};
  Experiments experiments(harness, budget, *failed.verdict.failure);
  Fault fault{as_saved(experiments, up_to_failing_call(failed), file)};
  diagnose_in_full(experiments, fault);
  return fault;
}

TestedCondition try_condition(Harness& harness, const Result& failed, const CaseFile& file,
                              const std::string& text) {
  const Budget budget;
  Experiments experiments(harness, budget, *failed.verdict.failure);
  const Specimen specimen = as_saved(experiments, up_to_failing_call(failed), file);
  return test_condition(experiments, specimen.test(), text);
}

Fault shrink_and_examine(Harness& harness, const Result& failed) {
  const Budget budget{.stage_seconds = 10 * tuning::kSecondsOfStage};
  Triage triage(harness, budget, false);
  Result alone = failed;
  alone.verdict.behind.clear();
  triage.add(alone);
  triage.look_into_waiting(0);
  return std::move(triage.faults().at(0));
}

}  // namespace quantcheck
