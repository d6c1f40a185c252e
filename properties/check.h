// The one check that the search, the shrinker and replay all use.
#pragma once

#include <functional>
#include <span>

#include "properties/verdict.h"
#include "properties/worker.h"

namespace quantcheck {

// True for a case that must not be run, because it is known to fail.
using Avoid = std::function<bool(const Case&)>;

// Runs every call of the case in each buffer placement and judges every output. A case with earlier
// calls, NCHW or threads is also compared with its twin that has not. The case and the kernel's
// contract alone decide the verdict.
Verdict check(Worker& worker, const Case& test, std::span<const Reference> references,
              const Avoid& avoid_twin = {});

inline Verdict check(Worker& worker, const Case& test, const Avoid& avoid_twin = {}) {
  return check(worker, test, references_of(test), avoid_twin);
}

// A large case that times out may be only slow, so this checks it again with ten times as long.
// Nothing if the failure stands: it is another, the case is small, the user has set the timeout,
// or the kernel hangs again.
std::optional<Verdict> check_if_only_slow(Worker& worker, const Case& test, const Failure& failure,
                                          const Avoid& avoid_twin = {});

// Judges one call's values that are already at hand, and adds the result to `verdict`.
void judge_call(const Case& test, size_t call, const Reference& reference, const Values& got,
                Rounding rounding, Verdict& verdict);

// One run at one address, so its pass says less than check()'s. It does the rest only to tell
// unwritten outputs from wrong ones.
Verdict check_once(Worker& worker, const Case& test, std::span<const Reference> references,
                   const Avoid& avoid_twin);

// The same, but a case with threads is also run on one, and a few threads are made to overlap.
Verdict check_briefly(Worker& worker, const Case& test, std::span<const Reference> references,
                      const Avoid& avoid_twin);

}  // namespace quantcheck
