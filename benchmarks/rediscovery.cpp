#include "benchmarks/rediscovery.h"

#include "properties/harness/harness.h"

namespace quantcheck {
namespace {

using Faults = std::vector<const KnownFinding*>;

bool shows_as(const KnownFinding& fault, const CaseFile& file) {
  const FindingRecord found = file.finding.value_or(FindingRecord{});
  const std::string& cause = fault.record().cause;
  return found.reproducible && fault.excuses(signature_of(file)) &&
         (found.cause.empty() || cause.empty() || cause == found.cause);
}

// Returns the known bugs whose condition the case meets, in their given order.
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
  return !fault.record().reproducible ||
         check(worker, fault.file.test).state != Verdict::State::passed;
}

Attribution attribute(const CaseFile& found, Worker& worker, std::span<const KnownFinding> known) {
  const FindingRecord record = found.finding.value_or(FindingRecord{});
  Faults concerned;
  for (const KnownFinding& fault : known) {
    if (fault.concerns(worker.kernel().name)) concerned.push_back(&fault);
  }
  const Faults met = conditions_met(worker, found.test, concerned);
  Faults alike = met;
  std::erase_if(alike, [&](const KnownFinding* fault) { return !shows_as(*fault, found); });
  if (alike.size() <= 1) return {met, alike.empty() ? nullptr : alike.front()};
  Faults innermost = alike;
  std::erase_if(innermost, [&](const KnownFinding* fault) {
    return conditions_met(worker, fault->file.test, alike) != alike;
  });
  if (innermost.size() == 1) return {met, innermost.front()};
  const Condition learnt = Condition::parse(record.condition.empty() ? "true" : record.condition);
  std::erase_if(alike, [&](const KnownFinding* fault) {
    const std::optional<Trial> trial = Trial::of(worker, fault->file.test);
    return trial && !trial->any_call_meets(learnt);
  });
  return {met, alike.size() == 1 ? alike.front() : nullptr};
}

}  // namespace quantcheck
