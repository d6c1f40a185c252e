#include "benchmarks/rediscovery.h"

#include <algorithm>

#include "properties/check.h"

namespace quantcheck {
namespace {

using Faults = std::vector<const KnownFinding*>;

bool shows_as(const KnownFinding& fault, const Finding& finding) {
  const std::optional<Cause> cause = finding.diagnosis.cause;
  const std::optional<Kind> kind = from_name<Kind>(fault.kind);
  return kind && is_same_family({*kind}, finding.failure) &&
         (!cause || fault.cause.empty() || fault.cause == name_of(*cause)) && finding.reproducible;
}

bool fails_as(Worker& worker, const KnownFinding& fault, const Finding& finding) {
  worker.refresh();
  const std::optional<Failure> failure = check(worker, fault.test).failure;
  return failure && is_same_failure(*failure, finding.failure);
}

// In the order of `faults`.
Faults conditions_met(Worker& worker, const Case& test, Faults faults) {
  const std::optional<Trial> trial = Trial::of(worker, test);
  std::erase_if(faults, [&](const KnownFinding* fault) {
    return !trial || !trial->any_call_meets(fault->where);
  });
  return faults;
}

}  // namespace

bool shows_here(const KnownFinding& fault, Worker& worker) {
  if (!worker.kernel().unavailable.empty()) return false;
  worker.refresh();
  return !fault.is_reproducible || check(worker, fault.test).outcome != Verdict::Outcome::passed;
}

Attribution attribute(const Finding& finding, Worker& worker, std::span<const KnownFinding> known) {
  Faults concerned;
  for (const KnownFinding& fault : known) {
    if (fault.concerns(worker.kernel().name)) concerned.push_back(&fault);
  }
  const Faults met = conditions_met(worker, finding.test, concerned);
  Faults alike = met;
  std::erase_if(alike, [&](const KnownFinding* fault) { return !shows_as(*fault, finding); });
  if (alike.size() <= 1) return {met, alike.empty() ? nullptr : alike.front()};
  if (finding.failure.kind == Kind::out_of_bounds) {
    Faults same_access = alike;
    std::erase_if(same_access,
                  [&](const KnownFinding* fault) { return !fails_as(worker, *fault, finding); });
    if (same_access.size() == 1) return {met, same_access.front()};
  }
  Faults innermost = alike;
  std::erase_if(innermost, [&](const KnownFinding* fault) {
    return conditions_met(worker, fault->test, alike) != alike;
  });
  if (innermost.size() == 1) return {met, innermost.front()};
  const Condition learnt = Condition::parse(finding.condition);
  std::erase_if(alike, [&](const KnownFinding* fault) {
    const std::optional<Trial> trial = Trial::of(worker, fault->test);
    return trial && !trial->any_call_meets(learnt);
  });
  return {met, alike.size() == 1 ? alike.front() : nullptr};
}

}  // namespace quantcheck
