// check() decides whether a kernel is right on one case. Commands reach it through the harness.
//
// One run shows little, so a check makes several, each of which tests some of the properties:
//
//   1. The case runs with its buffers in three placements: ending at a guard page, starting at one,
//      and misaligned. Each placement fills the output with other bytes first. The oracle judges
//      the outputs, which must also be the same in all three.                           (check.cpp)
//   2. If the kernel has used threads, it runs again while they are made to overlap.  (overlap.cpp)
//   3. Equivalent cases run, which must give the same outputs: the case without its earlier calls,
//      in NHWC, and on one thread. These are metamorphic tests.                   (equivalents.cpp)
//   4. A thorough check also runs the case on a zeroed heap, as an operator's second call, and
//      beside other operators.                   (zeroed_heap.cpp, second_call.cpp, interleave.cpp)
//   5. With --against, the outputs must be those of the baseline.                    (baseline.cpp)
//
// These always hold:
//
//   - A case outside the kernel's contract never fails.
//   - A failure in any run fails the case, unless the check's own means of overlapping threads has
//     caused it. Steps 2 to 4 are skipped once there is a failure.
//   - An excused overrun does not end the check, so it cannot hide another failure.
//   - The verdict lists the runs that were made, since a later failure may depend on them.
#pragma once

#include <functional>
#include <span>

#include "properties/check/verdict.h"

namespace quantcheck {

enum class Depth : uint8_t {
  once,   // The case runs once, with buffers that end at a guard page.
  brief,  // A case with threads also runs on one thread, and a few threads are made to overlap.
  full,   // The case runs in every placement, and so does every equivalent case.
};

struct CheckOptions {
  Depth depth = Depth::full;
  Wait wait = Wait::full;
  std::optional<std::chrono::steady_clock::time_point> deadline;  // No call starts after it.
  // The weights have just been repaired for this contract. The search for a saturating pair costs
  // as much as the oracle, so it is then made only after a failure.
  bool is_conformed = false;
  bool is_thorough = false;         // Only a full check can be thorough.
  int32_t worker_options = 0;       // These bits of wire_option apply to the case's first run.
  std::optional<std::string> path;  // This is the case's path, if select() has been asked.
  // Each overrun that is seen costs a new process. With this, the excused ones are allowed from the
  // start and go unseen.
  bool skips_excused_overruns = false;
  std::function<bool(const Signature&)> is_excused = [](const Signature&) { return false; };
  std::function<bool(const Case&)> may_run_equivalent = [](const Case&) { return true; };
  // Says whether a companion may run with the case, as another operator or as the first call.
  std::function<bool(const Subject&)> may_interleave = [](const Subject&) { return true; };
};

Verdict check(Worker& worker, const Case& test, std::span<const Reference> references,
              const CheckOptions& options = {});

inline Verdict check(Worker& worker, const Case& test) {
  return check(worker, test, references_of(test));
}

}  // namespace quantcheck
