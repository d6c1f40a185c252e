// Steps 2 and 3 of triage lead from a failure that was seen once to a small case that `replay`
// shows.
#pragma once

#include "properties/triage/experiments.h"

namespace quantcheck {

// A failure with all that it needs to show again.
struct Reproducer {
  Result result;
  History history;
  double rate = 1;  // The share of tries that fail.
  bool is_reproducible = true;
  bool was_tried = true;          // There was time to try the failure again.
  bool is_partly_shrunk = false;  // Shrinking ran out of time.

  const Failure& failure() const { return *result.verdict.failure; }
  const Case& test() const { return result.trial.test(); }
  // If the case alone never shows the failure, variations of the case say little about it.
  bool needs_more_than_its_case() const { return !is_reproducible || !history.empty(); }
};

// Returns a failure that has not repeated. If it was not tried, it keeps all that ran before it.
inline Reproducer unrepeated(const Result& failed, bool was_tried) {
  return {failed, was_tried ? History{} : failed.history, 1, false, was_tried};
}

// If an equivalent case has failed, and it fails by itself too, this returns that failure. The bug
// has that case's path and features.
Result isolate_failing_case(Experiments& experiments, const Result& failed);

// Finds out what else the failure needs: nothing, many tries, or the runs before it. The
// experiments are then set up for that.
Reproducer deflake(Experiments& experiments, const Result& failed);
// Does the same for a saved case that has just failed, by trusting what its file says.
Reproducer as_saved(Experiments& experiments, const Result& failed, const CaseFile& file);
// The case has failed after some tries in one process. This finds out whether it always takes that
// many, or is flaky, and then at what rate.
Reproducer count_tries(Experiments& experiments, Result failed, int64_t most_tries);
// Sets the experiments' setup and depth to the cheapest that show the failure.
void set_up_for(Experiments& experiments, const Reproducer& reproducer);

// The shrunk case keeps the failure's signature, stays within the contract, and stays clear of what
// other faults claim. It has been tried as `replay` would, except that a hang had a brief wait.
Reproducer shrink(Experiments& experiments, const Reproducer& start);
// Shrinks a failure that has no history by the same rules, but with far fewer runs. The result is
// only evidence for a diagnosis, so it is not tried in a new process.
Result shrink_briefly(Experiments& experiments, const Result& failed);

// A hang counts only once it has had the full wait, in the form in which it is saved. If `shrunk`
// does not hang then but `unshrunk` does, that replaces it. Any other failure needs no proof.
bool prove_hang(Experiments& experiments, Reproducer& shrunk, const Reproducer& unshrunk);

// The file has the case, its history and its finding, but no diagnosis.
CaseFile file_of(const Reproducer& reproducer, const KernelIdentity& kernel);

}  // namespace quantcheck
