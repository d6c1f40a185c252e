// Looks for state that a kernel's operators share by mistake, such as one buffer for packed
// weights.
//
// A network has many operators alive at once, and a test of one operator has not. So the case is
// prepared along with three companions, which take the same path and have other data: a smaller
// one, one of its own shape, and a smaller one again. That order has an operator follow a smaller
// one, an equal one and a larger one. Each operator runs while all are alive, and again once those
// before it are released. The oracle judges every output.
//
// The companions follow from the case alone, so a saved case needs nothing more to be replayed. A
// failure is put down to sharing only if it repeats, and if that operator passes by itself.
#pragma once

#include "properties/check/trial.h"
#include "properties/check/verdict.h"

namespace quantcheck {

// Adds what it finds to the verdict of a case that has passed by itself. `may_run` is asked about
// each companion, with and without its data.
void interleave_operators(Worker& worker, const Case& test, const Reference& reference,
                          const RunOptions& options,
                          const std::function<bool(const Subject&)>& may_run, Verdict& verdict);

}  // namespace quantcheck
