// From a failure that was seen once to a small one that `replay` shows.
#pragma once

#include "properties/triage/experiments.h"

namespace quantcheck {

// A failure with all that it needs to show again.
struct Reproducer {
  Result result;
  History history;
  double rate = 1;
  bool is_reproducible = true;
  bool was_tried = true;  // There was time to try it again.

  const Failure& failure() const { return *result.verdict.failure; }
  const Case& test() const { return result.trial.test(); }
  // Variations of the case say little about one that needs more than the case.
  bool is_flaky() const { return !is_reproducible || !history.empty(); }
};

// Sets the experiments' setup and depth to the cheapest that show the failure.
void set_up_for(Experiments& experiments, const Reproducer& reproducer);

// As it came. It keeps all that ran before it, if there was no time to try that.
Reproducer unrepeated(const Result& failed, bool was_tried);

// Finds out what else the failure needs: nothing, luck, or what ran before it. Sets up for that.
Reproducer reproduce(Experiments& experiments, const Result& failed);

// Stays on the failure's signature, within the contract, and clear of what other faults claim.
// The result has been tried as `replay` would, except that a hang has had a brief wait.
Reproducer shrink(Experiments& experiments, const Reproducer& start);

// The case, its history and its finding, less the diagnosis.
CaseFile file_of(const Reproducer& reproducer, const KernelIdentity& kernel);

}  // namespace quantcheck
