#include "properties/rediscovery.h"

#include <algorithm>

namespace quantcheck {
namespace {

// In the order of `known`.
std::vector<const KnownFinding*> conditions_met(Worker& worker, const Case& test,
                                                std::span<const KnownFinding> known) {
  std::vector<const KnownFinding*> met;
  const std::optional<Trial> trial = Trial::of(worker, test);
  for (const KnownFinding& fault : known) {
    if (trial && fault.concerns(worker.kernel().name) && trial->any_call_meets(fault.where))
      met.push_back(&fault);
  }
  return met;
}

}  // namespace

Attribution attribute(const Finding& finding, const KernelInfo& kernel,
                      std::span<const KnownFinding> known) {
  Worker worker(kernel, std::nullopt);
  Attribution attribution{conditions_met(worker, finding.test, known)};
  if (attribution.met.size() == 1) return {attribution.met, attribution.met.front()};
  int candidates = 0;
  for (const KnownFinding* fault : attribution.met) {
    if (!std::ranges::includes(conditions_met(worker, fault->test, known), attribution.met))
      continue;
    attribution.fault = ++candidates == 1 ? fault : nullptr;
  }
  return attribution;
}

}  // namespace quantcheck
