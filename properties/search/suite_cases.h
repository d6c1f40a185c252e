// Solving a large case takes seconds, so the kernels that get the same data share one solution.
#pragma once

#include <map>
#include <mutex>
#include <tuple>

#include "generators/suites/suites.h"
#include "properties/check/trial.h"

namespace quantcheck {

// Whether the suite's references are worth sharing. They are then too large to keep many of.
bool has_large_cases(const Suite& suite);

class SuiteCases {
 public:
  // Any number of threads may call this. Those that want the same case wait for the first.
  std::shared_ptr<const Solved> get(int64_t index, const Contract& contract, Quantizer quantizer,
                                    const std::function<std::shared_ptr<const Solved>()>& solve);
  void clear() { entries_.clear(); }

 private:
  struct Entry {
    std::mutex mutex;
    std::shared_ptr<const Solved> solved;
  };

  std::mutex mutex_;
  std::map<std::tuple<int64_t, Saturation, bool, bool, Quantizer>, Entry> entries_;
};

}  // namespace quantcheck
