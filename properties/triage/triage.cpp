#include "properties/triage/triage.h"

#include <algorithm>

#include "generators/explore/explorer.h"

namespace quantcheck {

void Triage::triage_waiting(double allowance) {
  for (;;) {
    for (const Result& lead : std::exchange(leads_, {})) {
      if (find_explanation(lead) == nullptr) add(lead);
    }
    FailureQueue* next = next_queue(allowance);
    if (next == nullptr) return;
    // The failure stays in its queue meanwhile, so that it is still reported if the worker is lost.
    const WaitingFailure& waiting = next->failures.front();
    Experiments experiments = experiments_on(waiting.result);
    const Conclusion conclusion = triage_one(waiting, experiments);
    next->is_postponed = conclusion == Conclusion::postponed;
    if (conclusion != Conclusion::postponed) next->failures.pop_front();
    next->charge += experiments.spent();
    spent_ += experiments.spent();
    if (conclusion == Conclusion::nothing_new) fruitless_ += experiments.spent();
  }
}

Triage::Conclusion Triage::triage_one(const WaitingFailure& waiting, Experiments& experiments) {
  // Step 2: deflake.
  const Result failed = isolate_failing_case(experiments, waiting.result);
  const bool is_certain = failed.verdict.failure->is_proven;
  const Reproducer found = deflake(experiments, failed);
  // A timeout after a brief wait that does not even repeat came from a busy machine.
  if (!found.is_reproducible && !is_certain) return Conclusion::nothing_new;
  if (!found.was_tried) return Conclusion::postponed;

  // Step 3: shrink.
  Fault fault{.reproducer = shrink(experiments, found),
              .origin = waiting.origin,
              .cases_until_found = waiting.cases_so_far};

  // Step 4: deduplicate. This goes before the proof of a hang, which takes the full wait.
  if (is_duplicate(fault.reproducer, experiments)) return Conclusion::nothing_new;
  if (!prove_hang(experiments, fault.reproducer, found)) {
    if (!is_certain) return Conclusion::nothing_new;
    if (experiments.is_out_of_time()) return Conclusion::postponed;
    fault.reproducer = unrepeated(failed, true);
  }
  if (!fault.reproducer.is_reproducible &&
      count_findings(failed.verdict.failure->signature(), Key::Repeats::never) >=
          tuning::kMostUnrepeatedPerSignature) {
    ++harness_.report().not_triaged;
    return Conclusion::nothing_new;
  }

  // Step 5: diagnose.
  fault.diagnosis = diagnose(experiments, fault.reproducer, failed.trial.test());
  keep(std::move(fault), &failed);
  // The case as found is the only failure in hand that lies far from the reproducer. If the cause
  // does not predict it, shrinking has slipped to another bug, and the case gets a second turn.
  // Otherwise a condition that leaves it out is too narrow.
  Fault& kept = faults_.back();
  if (!kept.diagnosis.predicts(failed, harness_.contract().accuracy)) {
    if (follows_leads_) leads_.push_back(failed);
  } else if (kept.diagnosis.condition &&
             !failed.trial.any_call_meets(kept.diagnosis.condition->condition)) {
    widens(kept, failed.trial, experiments);
  }
  return Conclusion::new_finding;
}

Experiments Triage::experiments_on(const Result& failed) {
  Experiments experiments(harness_, budget_, failed);
  experiments.claim = [this](const Result& result) {
    const Fault* fault = find_explanation(result);
    if (fault == nullptr) return Claim::none;
    return fault->diagnosis.models.empty() ? Claim::by_condition : Claim::by_model;
  };
  // Leads wait until this failure is triaged, since its finding may explain them.
  experiments.on_other_failure = [this](const Result& result) {
    if (!follows_leads_ || !harness_.is_wanted(result.trial)) return;
    const auto is_alike = [&](const Result& lead) {
      return lead.verdict.failure->signature() == result.verdict.failure->signature();
    };
    if (std::ranges::none_of(leads_, is_alike)) leads_.push_back(result);
  };
  return experiments;
}

void Triage::keep(Fault fault, const Result* as_found) {
  Reproducer& reproducer = fault.reproducer;
  fault.key = key_of(file_of(fault, harness_.kernel()));
  fault.key.scope = fault.diagnosis.scope;
  if (as_found != nullptr) fault.as_found = sighting_of(*as_found, reproducer.test());
  fault.spot = spot_of(reproducer.test(), as_found != nullptr ? &as_found->trial.test() : nullptr,
                       reproducer.result.trial.path());
  reproducer.result.history = History();  // The reproducer has the steps that the failure needs.
  faults_.push_back(std::move(fault));
}

Fault examine(Harness& harness, const Result& failed, const CaseFile& file) {
  const bool is_cheap = work_of(failed.trial.test()) < tuning::kMostWorkToExamine &&
                        !failed.verdict.failure->is_expensive();
  const Budget budget{.stage_seconds = is_cheap ? tuning::kSecondsOfStage : 0};
  Experiments experiments(harness, budget, failed);
  Fault fault{as_saved(experiments, up_to_failing_call(failed), file)};
  fault.diagnosis = diagnose(experiments, fault.reproducer, fault.reproducer.test());
  return fault;
}

TestedCondition try_condition(Harness& harness, const Result& failed, const CaseFile& file,
                              const std::string& text) {
  const Budget budget;
  Experiments experiments(harness, budget, failed);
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
