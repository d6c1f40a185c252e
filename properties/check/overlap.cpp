// Looks for races between a kernel's threads. The worker closes the case's buffers, so that each
// thread faults on them and can be held until others are under way: see worker/c/overlap.h.
#include <csignal>

#include "properties/check/checker.h"

namespace quantcheck {
namespace {

// Closed buffers kill a thread that blocks SIGSEGV, and fail a system call that is given one. Such
// a stop is no bug of the kernel.
bool is_caused_by_closed_buffers(Checker& checker, const Stop& stop) {
  if (stop.reason == WIRE_REFUSED || stop.follows_efault != 0) return true;
  if (wire_is_bad_access(stop.reason) != 0) return false;
  if (stop.reason == WIRE_SIGNALLED && stop.code == SIGSEGV) return stop.is_caught == 0;
  if (stop.reason != WIRE_SIGNALLED && stop.held < 2) return true;
  checker.worker.refresh();
  return checker.run({.schedule = WIRE_CLOSED}).stop.has_value();
}

}  // namespace

void check_overlapping_threads(Checker& checker) {
  int& aborted = checker.worker.aborted_overlaps;
  Verdict& verdict = checker.verdict;
  if (!checker.has_right_outputs() || aborted >= tuning::kMostAbortedOverlaps) return;
  const RunOutput ran = checker.run({.schedule = WIRE_OVERLAPPED});
  if (ran.stop && ran.stop->reason == WIRE_CUT_SHORT) return;
  if (ran.stop && is_caused_by_closed_buffers(checker, *ran.stop)) {
    aborted += ran.stop->reason == WIRE_TIMED_OUT ? tuning::kMostAbortedOverlaps : 1;
    verdict.has_missed_overlap = true;
    return checker.worker.refresh();
  }
  if (ran.stop) {
    Failure& failure = verdict.fail(failure_of(*ran.stop));
    failure.run = FailedRun::overlapped;
    failure.detail += " (when the threads overlap)";
    return;
  }
  aborted = 0;
  if (!ran.is_parallel) return;
  verdict.mark({Property::right_when_threads_overlap});
  const Verdict overlapped = checker.judge_further_run(checker.test, ran);
  if (!overlapped.failure) return;
  Failure& failure = verdict.fail(*overlapped.failure);
  // A kernel that reads stale memory may have gone wrong by now, whatever its threads do.
  const RunOutput after = checker.run({});
  if (after.stop || checker.judge_further_run(checker.test, after).got != verdict.got) return;
  failure.property = Property::right_when_threads_overlap;
  failure.site = "overlap";
  failure.run = FailedRun::overlapped;
  failure.detail += " when the threads overlap";
}

}  // namespace quantcheck
