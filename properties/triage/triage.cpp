#include "properties/triage/triage.h"

#include <algorithm>

#include "corpus/store.h"
#include "generators/explore/explorer.h"

namespace quantcheck {
namespace {

Reproducer as_saved(Experiments& experiments, const Result& failed, const CaseFile& file) {
  const bool is_of_history = std::ranges::any_of(
      file.history, [&](const Step& step) { return *step.test == failed.trial.test(); });
  const bool is_own = failed.trial.test() == file.test || !is_of_history;
  Reproducer reproducer{failed, is_own ? file.history : History{},
                        file.finding ? file.finding->rate : 1};
  if (reproducer.rate == 1) reproducer.rate = 1 / static_cast<double>(failed.tries);
  set_up_for(experiments, reproducer);
  return reproducer;
}

std::optional<Trial> failed_twin(Worker& worker, const Result& failed) {
  const std::shared_ptr<const Case>& twin = failed.verdict.failure->equivalent;
  return twin ? failed.trial.equivalent(worker, *twin) : std::nullopt;
}

// Whether the condition of another kernel's finding is false of this kernel.
bool is_refuted_here(Experiments& experiments, const CaseFile& file, const Result& failed) {
  if (!key_of(file).scope) return false;
  const auto claim = std::exchange(experiments.claim, {});
  experiments.begin_stage(0.25);
  const TestedCondition tested = test_condition(
      experiments, failed.trial.test(), condition_on_path(*file.finding, failed.trial.path()));
  experiments.claim = claim;
  return tested.is_refuted();
}

}  // namespace

size_t Triage::count_findings(const Signature& signature,
                              std::optional<Key::Repeats> repeats) const {
  const auto is_counted = [&](const Key& key) {
    return key.signature == signature && key.repeats == repeats.value_or(key.repeats);
  };
  return std::ranges::count_if(faults_, is_counted, &Fault::key) +
         std::ranges::count_if(stored_, is_counted);
}

bool Triage::has_signature(const Signature& signature) const {
  return std::ranges::any_of(faults_,
                             [&](const Fault& fault) { return fault.key.signature == signature; });
}

bool Triage::has_room_for(const Signature& signature) const {
  return faults_.size() + stored_.size() < tuning::kMostFindings &&
         count_findings(signature) < tuning::kMostFindingsPerSignature;
}

bool Triage::has_hang() const {
  return std::ranges::any_of(
      faults_, [](const Fault& fault) { return fault.key.signature.kind == Kind::timeout; });
}

// Only a finding that always fails in its scope can claim a failure that has not been deflaked.
Fault* Triage::find_explanation(const Result& failed) {
  if (const std::optional<Trial> trial = failed_twin(harness_.worker(), failed)) {
    Result alone{*trial, failed.verdict};
    alone.verdict.failure->equivalent = nullptr;
    alone.verdict.failure->call = trial->test().earlier_calls.size();
    if (Fault* fault = find_explanation(alone)) return fault;
  }
  const Signature signature = failed.verdict.failure->signature();
  const Rounding rounding = harness_.contract().rounding;
  std::vector<Fault*> in_scope;
  for (Fault& fault : faults_) {
    if (!fault.key.has_scope() || fault.key.repeats != Key::Repeats::always ||
        !fault.key.covers(signature, failed.trial))
      continue;
    if (fault.diagnosis.predicts(failed, rounding)) return &fault;
    in_scope.push_back(&fault);
  }
  // Where two bugs act on one case, neither's model can predict the outputs.
  if (in_scope.size() < 2) return nullptr;
  const auto acting = std::ranges::find_if(in_scope, [&](const Fault* fault) {
    return !fault->diagnosis.needs_rare_data && fault->diagnosis.expects_errors(failed, rounding);
  });
  return acting == in_scope.end() ? nullptr : *acting;
}

const Fault* Triage::expecting(const Subject& unfilled) const {
  const auto found = std::ranges::find_if(faults_, [&](const Fault& fault) {
    return fault.diagnosis.condition && fault.diagnosis.condition->condition.holds(unfilled);
  });
  return found == faults_.end() ? nullptr : &*found;
}

void Triage::record_at_once(const Result& result) {
  const std::optional<Failure>& failure = result.verdict.failure;
  if (!failure || !failure->is_proven || has_signature(failure->signature())) return;
  const std::lock_guard lock(mutex_);
  if (recorded_.size() < tuning::kMostFindings && recorded_.insert(failure->signature()).second)
    records_.add(up_to_failing_call(result));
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
  const Failure& failure = *failed.verdict.failure;
  size_t all_waiting = 0;
  bool is_first = count_findings(failure.signature()) == 0;
  for (const auto& [key, queue] : queues_) {
    all_waiting += queue.failures.size();
    is_first = is_first && (key.first != failure.signature() || queue.failures.empty());
  }
  if (!has_room_for(failure.signature()) ||
      all_waiting >= (is_first ? tuning::kMostFindings : tuning::kMostWaiting)) {
    ++harness_.report().not_triaged;
    return;
  }
  if (is_first && failure.is_proven && on_first_failure) on_first_failure(failure);
  const size_t paths = fingerprint(failed.trial.path()) % tuning::kQueuesPerSignature;
  std::deque<Waiting>& waiting = queues_[{failure.signature(), paths}].failures;
  if (waiting.size() == tuning::kMostInQueue) {
    // The largest would take longest to shrink, and is likeliest to hold several bugs.
    const auto work = [](const Waiting& one) { return work_of(one.result.trial.test()); };
    const auto largest = std::ranges::max_element(waiting, {}, work);
    ++harness_.report().not_triaged;
    if (work(*largest) <= work_of(failed.trial.test())) return;
    waiting.erase(largest);
  }
  // A timeout after a brief wait is no failure yet.
  waiting.push_back({failed, origin, std::max<int64_t>(harness_.report().cases, 1),
                     failure.is_proven ? records_.add(failed) : ""});
}

void Triage::hold(const Result& stray) {
  const Signature signature = stray.verdict.failure->signature();
  if (held_.size() < tuning::kMostFindings && !held_.contains(signature))
    held_.emplace(signature, Waiting{.result = stray, .record = records_.add(stray)});
}

void Triage::add_held() {
  for (const auto& [signature, stray] : std::exchange(held_, {})) {
    if (!harness_.has_seen(signature)) add(stray.result);
  }
}

void Triage::remove_settled_records() {
  std::set<std::filesystem::path> kept;
  for (const auto& [signature, stray] : held_) kept.insert(stray.record);
  for (const auto& [key, queue] : queues_) {
    for (const Waiting& waiting : queue.failures) kept.insert(waiting.record);
  }
  records_.remove_all_but(kept);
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

Triage::Queue* Triage::next_queue(double allowance) {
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
    if (!has_room_for(key.first))
      harness_.report().not_triaged += std::ssize(std::exchange(queue.failures, {}));
    const std::pair rank(has_signature(key.first), queue.charge);
    const bool is_due = !rank.first || (!is_late && (fruitless_ < allowance || queue.charge == 0));
    if (queue.failures.empty() || queue.is_postponed || !is_due) continue;
    if (next != nullptr && rank >= least) continue;
    next = &queue;
    least = rank;
  }
  return next;
}

void Triage::triage_waiting(double allowance) {
  for (;;) {
    for (const Result& lead : std::exchange(leads_, {})) {
      if (find_explanation(lead) == nullptr) add(lead);
    }
    Queue* next = next_queue(allowance);
    if (next == nullptr) return;
    // It stays in the queue meanwhile, in case the worker is lost.
    const Waiting& waiting = next->failures.front();
    Experiments experiments = experiments_on(*waiting.result.verdict.failure);
    const Look look = look_into(waiting, experiments);
    next->is_postponed = look == Look::postponed;
    if (look != Look::postponed) next->failures.pop_front();
    next->charge += experiments.spent();
    if (look == Look::nothing_new) fruitless_ += experiments.spent();
  }
}

Triage::Look Triage::look_into(const Waiting& waiting, Experiments& experiments) {
  // Deflake.
  const Result failed = without_bystander(waiting.result, experiments);
  const bool is_certain = failed.verdict.failure->is_proven;
  const Reproducer found = reproduce(experiments, failed);
  // A timeout after a brief wait, which does not even repeat, was a busy machine.
  if (!found.is_reproducible && !is_certain) return Look::nothing_new;
  if (!found.was_tried) return Look::postponed;

  // Shrink.
  Fault fault{.reproducer = shrink(experiments, found),
              .origin = waiting.origin,
              .cases_until_found = waiting.cases_so_far};

  // Deduplicate.
  if (is_duplicate(fault.reproducer, experiments)) return Look::nothing_new;
  if (!is_proven(fault.reproducer, found, experiments)) {
    if (!is_certain) return Look::nothing_new;
    if (experiments.is_out_of_time()) return Look::postponed;
    fault.reproducer = unrepeated(failed, true);
  }
  if (!fault.reproducer.is_reproducible &&
      count_findings(failed.verdict.failure->signature(), Key::Repeats::never) >=
          tuning::kMostUnrepeatedPerSignature) {
    ++harness_.report().not_triaged;
    return Look::nothing_new;
  }

  // Diagnose.
  fault.diagnosis = diagnose(experiments, fault.reproducer, failed.trial.test());
  keep(std::move(fault), &failed);
  return Look::new_finding;
}

// A twin that fails by itself is the case to shrink: its path and features are the fault's.
Result Triage::without_bystander(const Result& failed, Experiments& experiments) {
  if (failed.verdict.failure->is_slow()) return failed;  // It would need its full wait again.
  const std::optional<Trial> trial = failed_twin(harness_.worker(), failed);
  if (!trial || !harness_.is_wanted(*trial)) return failed;
  std::optional<Result> alone = experiments.try_afresh(*trial, {});
  return experiments.shows(alone) ? up_to_failing_call(std::move(*alone)) : failed;
}

bool Triage::is_duplicate(const Reproducer& shrunk, Experiments& experiments) {
  const Key key = key_of(file_of(shrunk, harness_.kernel()));
  std::vector<Fault*> alike;
  for (Fault& fault : faults_) {
    if (fault.key.signature == key.signature && fault.key.repeats == key.repeats &&
        fault.diagnosis.predicts(shrunk.result, harness_.contract().rounding))
      alike.push_back(&fault);
  }
  auto same = std::ranges::find_if(alike, [&](const Fault* fault) {
    return fault->key.covers(key.signature, shrunk.result.trial);
  });
  if (same == alike.end())
    same = std::ranges::find_if(alike,
                                [&](Fault* fault) { return widens(*fault, shrunk, experiments); });
  if (same != alike.end()) ++(*same)->duplicates;
  return same != alike.end();
}

// A scope is learnt from samples, and may be too narrow. It takes in a further reproducer if one
// condition for both does as well on those samples, and if new cases fail in what that adds.
bool Triage::widens(Fault& fault, const Reproducer& shrunk, Experiments& experiments) {
  if (!fault.key.scope) return false;
  Diagnosis wider = fault.diagnosis;
  wider.region.add_seed(shrunk.result.trial.subject());
  if (!wider.region.last_seed_fits(wider.evidence())) return false;
  const auto claim = std::exchange(experiments.claim, [&](const Result& result) {
    const Fault* other = find_explanation(result);
    return other == nullptr || other == &fault ? Claim::none : Claim::by_condition;
  });
  experiments.begin_stage();
  learn_condition(experiments, shrunk.test(), wider);
  const auto fails_in_what_it_adds = [&] {
    experiments.begin_stage(0.5);
    const std::string text =
        "(" + wider.scope->text() + ") and not (" + fault.key.scope->text() + ")";
    const TestedCondition::Side added =
        test_condition(experiments, shrunk.test(), text, wider.model).inside;
    return !experiments.is_out_of_time() &&
           added.passed_against_the_cause <= added.failed_with_some_data;
  };
  const bool is_one_bug =
      wider.scope && wider.region.last_seed_fits(wider.evidence()) && fails_in_what_it_adds();
  experiments.claim = claim;
  if (!is_one_bug) return false;
  // The old condition still says truly where the finding's own reproducer fails.
  if (!wider.condition) wider.condition = fault.diagnosis.condition;
  fault.diagnosis = std::move(wider);
  fault.key.scope = fault.diagnosis.scope;
  fault.has_changed = true;
  return true;
}

// A hang counts only once it has had the full wait, in the form in which it is saved.
bool Triage::is_proven(Reproducer& reproducer, const Reproducer& unshrunk,
                       Experiments& experiments) {
  if (reproducer.failure().is_proven) return true;
  for (const Reproducer* candidate : {&std::as_const(reproducer), &unshrunk}) {
    const Setup setup = setup_of(file_of(*candidate, harness_.kernel()));
    std::optional<Result> result =
        experiments.try_afresh(candidate->result.trial, setup, Wait::full);
    if (!experiments.shows(result)) continue;
    reproducer = {std::move(*result), candidate->history, candidate->rate};
    return true;
  }
  return false;
}

void Triage::keep(Fault fault, const Result* as_found) {
  Reproducer& reproducer = fault.reproducer;
  fault.key = key_of(file_of(fault, harness_.kernel()));
  fault.key.scope = fault.diagnosis.scope;
  if (as_found != nullptr) fault.as_found = sighting_of(*as_found, reproducer.test());
  if (!reproducer.test().is_concat())
    fault.spot = spot_of(reproducer.test(), as_found != nullptr ? &as_found->trial.test() : nullptr,
                         reproducer.result.trial.path());
  reproducer.result.history = {};  // What the failure needs of it is in the reproducer's own.
  reproducer.result.history.shrink_to_fit();
  faults_.push_back(std::move(fault));
}

bool Triage::take_on(const Entry& entry, const CaseFile& file, const Result& failed,
                     bool ran_afresh) {
  const bool is_named = names_kernel(entry.file, harness_.kernel().name);
  Fault* own = find_explanation(failed);
  if (!is_named && own != nullptr && own->entry) return false;
  Experiments experiments = experiments_on(*failed.verdict.failure);
  Fault fault{.reproducer =
                  ran_afresh ? as_saved(experiments, failed, file) : reproduce(experiments, failed),
              .cases_until_found = std::max<int64_t>(harness_.report().cases, 1),
              .entry = entry.number};
  const FindingRecord record = file.finding.value_or(FindingRecord{});
  const bool rests_on_scope = !is_named && !tells_bugs_apart(record.cause);
  const Failure& failure = *failed.verdict.failure;
  if (rests_on_scope &&
      ((is_told_by_detail(failure.kind) && !file.note.starts_with(failure.detail)) ||
       is_refuted_here(experiments, file, failed)))
    return false;
  // One of them fails for every case of some kind, and the other only for rare data.
  const auto has_other_scope = [&](const Diagnosis& diagnosis) {
    const std::optional<TestedCondition>& tested = diagnosis.condition;
    return rests_on_scope && entry.diagnosis && !entry.diagnosis->scope && tested &&
           tested->inside.failed == tested->inside.cases;
  };
  if (!is_named && own != nullptr) {  // Both kernels have just found it.
    if (has_other_scope(own->diagnosis)) return false;
    if (own->reproducer.test() != fault.reproducer.test()) {
      own->reproducer = std::move(fault.reproducer);
      own->diagnosis.passes_if = own->diagnosis.sums = {};  // Those were about its own reproducer.
    }
    own->entry = entry.number;
    return true;
  }
  Diagnosis& diagnosis = fault.diagnosis;
  if (entry.diagnosis && &file == &entry.file) {
    // A related kernel has found the cause. The scope may differ, as with another vector width.
    diagnosis = {entry.diagnosis->cause, entry.diagnosis->model, entry.diagnosis->explanation};
    diagnosis.stacks = experiments.stacks_of(fault.reproducer.result);
    diagnosis.region.add_seed(failed.trial.subject());
    if (!fault.reproducer.is_flaky()) {
      experiments.begin_stage(0.25);
      sweep_extents(experiments, failed.trial.test(), diagnosis);
      experiments.begin_stage(0.5);
      learn_condition(experiments, failed.trial.test(), diagnosis);
    }
  } else if (faults_.size() < tuning::kMostFindings && own == nullptr) {
    diagnosis = diagnose(experiments, fault.reproducer, fault.reproducer.test());
  }
  if (has_other_scope(diagnosis)) return false;
  keep(std::move(fault), nullptr);
  return true;
}

std::vector<Finding> Triage::conclude() {
  std::vector<Finding> findings;
  std::set<Signature> shown;
  int64_t records = 0;
  for (auto& [signature, stray] : std::exchange(held_, {})) {
    if (!harness_.has_seen(signature)) queues_[{signature, 0}].failures.push_back(std::move(stray));
  }
  for (auto& [key, queue] : queues_) {
    for (const Waiting& waiting : queue.failures) {
      records += waiting.record.empty() ? 0 : 1;
      Fault fault{.reproducer = unrepeated(waiting.result, false),
                  .origin = waiting.origin,
                  .cases_until_found = waiting.cases_so_far};
      if (has_signature(key.first) || !waiting.result.verdict.failure->is_proven ||
          !shown.insert(key.first).second) {
        ++harness_.report().not_triaged;
      } else if (waiting.record.empty()) {
        keep(std::move(fault), nullptr);
      } else {
        Finding& finding = findings.emplace_back(finding_of(fault));
        finding.file = waiting.record.string();
        finding.replay = harness_.settings().replay_line.of(finding.file, harness_.kernel().name);
      }
    }
  }
  if (records > 0) harness_.report().warnings.emplace_back(kUntriagedWarning);
  if (std::ranges::any_of(queues_, [&](const auto& one) { return !has_room_for(one.first.first); }))
    harness_.report().warnings.emplace_back(
        "it has so many findings that further ones are only counted; fix some, and search again");
  return findings;
}

Fault examine(Harness& harness, const Result& failed, const CaseFile& file) {
  // Diagnosis runs hundreds of variations, which for a layer of a real model would take minutes.
  const bool is_cheap =
      work_of(failed.trial.test()) < 1e6 && !failed.verdict.failure->is_expensive();
  const Budget budget{.stage_seconds = is_cheap ? tuning::kSecondsOfStage : 0};
  Experiments experiments(harness, budget, *failed.verdict.failure);
  Fault fault{as_saved(experiments, up_to_failing_call(failed), file)};
  fault.diagnosis = diagnose(experiments, fault.reproducer, fault.reproducer.test());
  return fault;
}

TestedCondition try_condition(Harness& harness, const Result& failed, const CaseFile& file,
                              const std::string& text) {
  const Budget budget;
  Experiments experiments(harness, budget, *failed.verdict.failure);
  const Reproducer reproducer = as_saved(experiments, up_to_failing_call(failed), file);
  return test_condition(experiments, reproducer.test(), text);
}

Fault shrink_and_examine(Harness& harness, const Result& failed) {
  const Budget budget{.stage_seconds = 10 * tuning::kSecondsOfStage};
  Triage triage(harness, budget, false);
  Result alone = failed;
  alone.verdict.behind.clear();
  triage.add(alone);
  triage.triage_waiting(0);
  return std::move(triage.faults().at(0));
}

}  // namespace quantcheck
