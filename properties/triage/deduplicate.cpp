// Step 4 of triage: matching a failure with the kernel's findings so far. key.h defines a match.
#include <algorithm>

#include "properties/triage/triage.h"

namespace quantcheck {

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

// Returns the fault whose key the failure already has, or null. The failure has not been deflaked,
// so only a fault that always shows in its scope can claim it.
Fault* Triage::find_explanation(const Result& failed) {
  if (const std::optional<Trial> trial = failed_equivalent(harness_.worker(), failed)) {
    Result alone{*trial, failed.verdict};
    alone.verdict.failure->equivalent = nullptr;
    alone.verdict.failure->call = trial->test().earlier_calls.size();
    if (Fault* fault = find_explanation(alone)) return fault;
  }
  const Signature signature = failed.verdict.failure->signature();
  const Accuracy& accuracy = harness_.contract().accuracy;
  std::vector<Fault*> in_scope;
  for (Fault& fault : faults_) {
    if (!fault.key.has_scope() || fault.key.repeats != Key::Repeats::always ||
        !fault.key.covers(signature, failed.trial))
      continue;
    if (fault.diagnosis.predicts(failed, accuracy)) return &fault;
    in_scope.push_back(&fault);
  }
  // Where two bugs act on one case, neither's model can predict the outputs. A bug that needs rare
  // data has every case in its scope, so nothing shows that it acts on this one.
  std::erase_if(in_scope, [&](const Fault* fault) {
    return fault->diagnosis.needs_rare_data || !fault->diagnosis.expects_errors(failed, accuracy);
  });
  return in_scope.size() < 2 ? nullptr : in_scope.front();
}

bool Triage::count_if_explained(const Result& failed) {
  Fault* fault = find_explanation(failed);
  if (fault != nullptr) ++fault->duplicates;
  return fault != nullptr;
}

const Fault* Triage::expecting(const Subject& unfilled) const {
  const auto found = std::ranges::find_if(faults_, [&](const Fault& fault) {
    return fault.diagnosis.condition && fault.diagnosis.condition->condition.holds(unfilled);
  });
  return found == faults_.end() ? nullptr : &*found;
}

bool Triage::is_duplicate(const Reproducer& shrunk, Experiments& experiments) {
  const Key key = key_of(file_of(shrunk, harness_.kernel()));
  std::vector<Fault*> alike;
  for (Fault& fault : faults_) {
    if (fault.key.signature == key.signature && fault.key.repeats == key.repeats &&
        fault.diagnosis.predicts(shrunk.result, harness_.contract().accuracy))
      alike.push_back(&fault);
  }
  auto same = std::ranges::find_if(alike, [&](const Fault* fault) {
    return fault->key.covers(key.signature, shrunk.result.trial);
  });
  if (same == alike.end())
    same = std::ranges::find_if(
        alike, [&](Fault* fault) { return widens(*fault, shrunk.result.trial, experiments); });
  if (same != alike.end()) ++(*same)->duplicates;
  return same != alike.end();
}

// A scope is learnt from samples, so it may be too narrow. It grows to include a further failure
// if one condition for both fits those samples as well, and if new cases fail in the added part.
bool Triage::widens(Fault& fault, const Trial& failing, Experiments& experiments) {
  if (!fault.key.scope) return false;
  Diagnosis wider = fault.diagnosis;
  wider.region.add_seed(failing.subject());
  if (!wider.region.last_seed_fits(wider.evidence())) return false;
  const auto claim = std::exchange(experiments.claim, [&](const Result& result) {
    const Fault* other = find_explanation(result);
    return other == nullptr || other == &fault ? Claim::none : Claim::by_condition;
  });
  experiments.begin_stage();
  learn_condition(experiments, failing.test(), wider);
  const auto test_difference = [&](const Condition& a, const Condition& b) {
    experiments.begin_stage(0.5);
    const std::string text = "(" + a.text() + ") and not (" + b.text() + ")";
    return test_condition(experiments, failing.test(), text, wider.models).inside;
  };
  const auto fails_in_what_it_adds = [&] {
    const TestedCondition::Side added = test_difference(*wider.scope, *fault.key.scope);
    return !experiments.is_out_of_time() &&
           added.passed_against_the_cause <= added.failed_with_some_data;
  };
  const bool is_one_bug =
      wider.scope && wider.region.last_seed_fits(wider.evidence()) && fails_in_what_it_adds();
  // The new condition is learnt afresh, so it may have failed its test, or have left out failing
  // cases that the old one has. The old one then stays, since it is still true.
  const std::optional<TestedCondition>& old = fault.diagnosis.condition;
  const auto loses_failures = [&] {
    const TestedCondition::Side lost = test_difference(old->condition, wider.condition->condition);
    return 2 * lost.failed_with_some_data > lost.cases;
  };
  if (is_one_bug && old && (!wider.condition || loses_failures())) wider.condition = old;
  experiments.claim = claim;
  if (!is_one_bug) return false;
  fault.diagnosis = std::move(wider);
  fault.key.scope = fault.diagnosis.scope;
  fault.has_changed = true;
  return true;
}

}  // namespace quantcheck
