#include "properties/harness/known_findings.h"

#include <algorithm>

namespace quantcheck {

const KnownFinding* KnownFindings::add(const KnownFinding& known) {
  if (!known.concerns(kernel_)) return nullptr;
  for (const KnownFinding& other : all_) {
    std::error_code code;
    if (other.path.filename() == known.path.filename() &&
        std::filesystem::equivalent(other.path, known.path, code))
      return &other;
  }
  return active_.emplace_back(&all_.emplace_back(known));
}

KnownFindings::List KnownFindings::met_by(const Trial& trial, const KnownFinding* ignored) const {
  if (active_.empty()) return {};
  // The calls are the outer loop, because each earlier call costs a copy of the case.
  List met(active_.size());
  trial.any_call([&](const Subject& call) {
    for (size_t i = 0; i < met.size(); ++i) {
      if (active_[i] != ignored && active_[i]->where.holds(call)) met[i] = active_[i];
    }
    return false;
  });
  std::erase(met, nullptr);
  return met;
}

bool KnownFindings::cover(const Subject& subject) const {
  return std::ranges::any_of(
      active_, [&](const KnownFinding* known) { return known->where.holds(subject); });
}

const KnownFinding* find_excuse(const KnownFindings::List& findings, const Failure& failure) {
  for (const KnownFinding* known : findings) {
    // A kernel that uses too much memory is reported as a crash, but has the signature of a hang.
    if (known->excuses(failure.signature()) ||
        known->excuses({failure.kind, failure.site, failure.access}))
      return known;
  }
  return nullptr;
}

}  // namespace quantcheck
