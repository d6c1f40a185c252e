// The worker normally fills heap blocks with bytes that are not zero, so a flag that the kernel has
// not initialized always reads as true. In real use, fresh memory mostly holds zeros. So a thorough
// check also runs the case with zeros in new and freed blocks.
#include "properties/check/checker.h"

namespace quantcheck {

void check_on_zeroed_heap(Checker& checker) {
  if (!checker.has_right_outputs()) return;
  const auto failure_with = [&](int32_t options) {
    return checker.judge_further_run(checker.test, checker.run({.options = options})).failure;
  };
  const int32_t zeroes = WIRE_ZEROES_NEW_BLOCKS | WIRE_ZEROES_FREED_BLOCKS |
                         (checker.options.worker_options & WIRE_KEEPS_FREED_BLOCKS);
  std::optional<Failure> failure = failure_with(zeroes);
  if (!failure) return;
  // A flaky bug can show in any run, and is then an ordinary failure.
  bool needs_zeros = !failure_with(0);
  for (int i = 0; needs_zeros && !failure->is_slow() && i < tuning::kRepeatsToBlame; ++i)
    needs_zeros = failure_with(zeroes) && !failure_with(0);
  if (needs_zeros) {
    failure->site = kZeroedHeapSite;
    failure->detail += " (when new and freed heap blocks hold zeros)";
  }
  checker.verdict.fail(std::move(*failure));
}

}  // namespace quantcheck
