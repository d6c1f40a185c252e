// A failure of a saved case can skip most of triage, because its finding already exists. What is
// left to decide is whether this kernel has the same bug as the kernel that made the finding.
#include "properties/triage/triage.h"

namespace quantcheck {
namespace {

// Tests the condition of another kernel's finding on this kernel, if the finding has one.
std::optional<TestedCondition> test_here(Experiments& experiments, const CaseFile& file,
                                         const Result& failed, Region& samples) {
  if (!key_of(file).scope) return std::nullopt;
  const auto claim = std::exchange(experiments.claim, {});
  experiments.begin_stage(0.5);
  TestedCondition tested =
      test_condition(experiments, failed.trial.test(),
                     condition_on_path(*file.finding, failed.trial.path()), {}, &samples);
  experiments.claim = claim;
  return tested;
}

// Such a condition need not be learnt again. If it is too narrow here, a later failure widens it.
bool always_fails_inside(const TestedCondition& tested) {
  return tested.separates() && tested.inside.failed_with_some_data == tested.inside.cases;
}

}  // namespace

bool Triage::adopt(const Entry& entry, const CaseFile& file, const Result& failed,
                   bool ran_afresh) {
  const bool is_named = names_kernel(entry.file, harness_.kernel().name);
  Fault* own = find_explanation(failed);
  if (!is_named && own != nullptr && own->entry) return false;
  Experiments experiments = experiments_on(failed);
  Fault fault{
      .reproducer = ran_afresh ? as_saved(experiments, failed, file) : deflake(experiments, failed),
      .cases_until_found = std::max<int64_t>(harness_.report().cases, 1),
      .entry = entry.number};
  const FindingRecord& record = record_of(file);
  // Without a telling cause, only the scope and the message show that the bug is the same.
  const bool rests_on_scope = !is_named && !tells_bugs_apart(record.cause);
  const Failure& failure = *failed.verdict.failure;
  if (rests_on_scope && is_told_by_detail(failure.kind) && detail_of(file) != failure.detail)
    return false;
  Region samples;
  const std::optional<TestedCondition> here =
      rests_on_scope ? test_here(experiments, file, failed, samples) : std::nullopt;
  if (here && here->is_refuted()) return false;
  // The bugs differ if this kernel fails for every case inside a condition, while the other kernel
  // has no such condition, because it fails only for rare data.
  const auto has_other_scope = [&](const Diagnosis& diagnosis) {
    const std::optional<TestedCondition>& tested = diagnosis.condition;
    return rests_on_scope && entry.diagnosis && !entry.diagnosis->scope && tested &&
           tested->inside.failed == tested->inside.cases;
  };
  if (!is_named && own != nullptr) {  // Both kernels have just found the bug.
    if (has_other_scope(own->diagnosis)) return false;
    if (own->reproducer.test() != fault.reproducer.test()) {
      own->reproducer = std::move(fault.reproducer);
      own->diagnosis.passes_if = own->diagnosis.sums = {};  // They described the old case.
    }
    own->entry = entry.number;
    return true;
  }
  Diagnosis& diagnosis = fault.diagnosis;
  if (entry.diagnosis && &file == &entry.file) {
    // A related kernel has found the cause. The scope may differ, as with another vector width.
    diagnosis = {entry.diagnosis->cause, entry.diagnosis->models, entry.diagnosis->explanation};
    diagnosis.stacks = experiments.stacks_of(fault.reproducer.result);
    diagnosis.region = std::move(samples);
    diagnosis.region.add_seed(failed.trial.subject());
    if (here && always_fails_inside(*here)) {
      diagnosis.scope = here->condition;
      diagnosis.condition = here;
    } else if (!fault.reproducer.needs_more_than_its_case()) {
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

}  // namespace quantcheck
