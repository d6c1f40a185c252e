#include "properties/trial.h"

#include <algorithm>

namespace quantcheck {

std::optional<Trial> Trial::of(Worker& worker, Case test) {
  Trial trial(worker.kernel(), std::move(test));
  const size_t earlier = trial.test_.earlier_calls.size();
  for (size_t call = 0; call <= earlier; ++call) {
    std::optional<std::string> path = call < earlier
                                          ? worker.select(up_to_earlier_call(trial.test_, call))
                                          : worker.select(trial.test_);
    if (!path) return std::nullopt;
    trial.paths_.push_back(std::move(*path));
  }
  trial.references_ = references_of(trial.test_);
  return trial;
}

Subject Trial::subject() const { return {*kernel_, test_, paths_.back(), &references_.back()}; }

bool Trial::any_call_meets(const Condition& condition) const {
  for (size_t call = 0; call < test_.earlier_calls.size(); ++call) {
    const Case earlier = up_to_earlier_call(test_, call);
    if (condition.holds({*kernel_, earlier, paths_[call], &references_[call]})) return true;
  }
  return condition.holds(subject());
}

KnownSet::KnownSet(std::span<const KnownFinding> all, const std::string& kernel_name) {
  for (const KnownFinding& finding : all) {
    if (finding.concerns(kernel_name)) findings_.push_back(&finding);
  }
}

const KnownFinding* KnownSet::covering(const Trial& trial) const {
  for (const KnownFinding* finding : findings_) {
    if (trial.any_call_meets(finding->where)) return finding;
  }
  return nullptr;
}

bool KnownSet::covers(const Subject& subject) const {
  return std::ranges::any_of(
      findings_, [&](const KnownFinding* finding) { return finding->where.holds(subject); });
}

Avoid KnownSet::avoider(Worker& worker) const {
  if (findings_.empty()) return {};
  return [this, &worker](const Case& test) {
    const std::optional<Trial> trial = Trial::of(worker, test);
    return !trial || covering(*trial) != nullptr;
  };
}

}  // namespace quantcheck
