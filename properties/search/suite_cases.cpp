#include "properties/search/suite_cases.h"

#include "properties/tuning.h"

namespace quantcheck {

bool has_large_cases(const Suite& suite) {
  constexpr int kSamples = 32;
  Random random(1);
  double work = 0;
  for (int i = 0; i < kSamples; ++i)
    work += work_of(suite.unfilled(random.between(0, suite.size - 1), random));
  return work / kSamples > tuning::kWorkWorthSharing;
}

std::shared_ptr<const Solved> SuiteCases::get(
    int64_t index, const Contract& contract, Quantizer quantizer,
    const std::function<std::shared_ptr<const Solved>()>& solve) {
  std::unique_lock table_lock(mutex_);
  // The key has every field of the contract that affects the data.
  Entry& entry = entries_[{index, contract.saturation, contract.even_weights,
                           contract.narrow_weights, quantizer}];
  table_lock.unlock();
  const std::lock_guard entry_lock(entry.mutex);
  if (!entry.solved) entry.solved = solve();
  return entry.solved;
}

}  // namespace quantcheck
