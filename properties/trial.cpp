#include "properties/trial.h"

#include <algorithm>

namespace quantcheck {

bool Trial::select_paths(Worker& worker, const Case& test) {
  const size_t earlier = test.earlier_calls.size();
  for (size_t call = 0; call <= earlier; ++call) {
    std::optional<std::string> path =
        call < earlier ? worker.select(up_to_earlier_call(test, call)) : worker.select(test);
    if (!path) return false;
    paths_.push_back(std::move(*path));
  }
  return true;
}

std::optional<Trial> Trial::of(Worker& worker, Case test) {
  Trial trial(worker.kernel());
  if (!trial.select_paths(worker, test)) return std::nullopt;
  trial.solved_ = std::make_shared<Solved>(std::move(test));
  return trial;
}

std::optional<Trial> Trial::of(Worker& worker, std::shared_ptr<const Solved> solved) {
  Trial trial(worker.kernel());
  if (!trial.select_paths(worker, solved->test)) return std::nullopt;
  trial.solved_ = std::move(solved);
  return trial;
}

Subject Trial::subject() const { return {*kernel_, test(), paths_.back(), &references().back()}; }

bool Trial::any_call_meets(const Condition& condition) const {
  for (size_t call = 0; call < test().earlier_calls.size(); ++call) {
    const Case earlier = up_to_earlier_call(test(), call);
    if (condition.holds({*kernel_, earlier, paths_[call], &references()[call]})) return true;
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
