// Triage shrinks and diagnoses a failure by running variations of its case. An Experiments object
// runs those for one failure, and keeps account of what they cost.
#pragma once

#include <functional>

#include "properties/harness/harness.h"
#include "properties/triage/hypothesis.h"
#include "properties/tuning.h"

namespace quantcheck {

struct Budget {
  bool is_timed = false;  // Costs are read off the clock instead of the model.
  std::optional<Clock::time_point> deadline;
  double stage_seconds = tuning::kSecondsOfStage;
  std::optional<Clock::time_point> last_start;  // Not even a kernel's first case starts after this.

  bool is_past() const { return deadline && Clock::now() >= *deadline; }
  // A kernel's own regression cases run before its search, even if the deadline has passed.
  How saved_runs() const { return {.deadline = last_start}; }
  // Some runs are still needed shortly after the deadline.
  How late_runs() const {
    return {.deadline = deadline ? std::optional(*deadline + tuning::kGrace) : std::nullopt};
  }
};

// Drops the calls after the one that failed, since they are no part of the failure.
Result up_to_failing_call(Result result);

// If the failure is that of an equivalent case, this returns that case.
std::optional<Trial> failed_equivalent(Worker& worker, const Result& failed);

// Returns nothing unless the case has passed, or has wrong values in its last call.
std::optional<Observation> observe(const Result& result, const Accuracy& accuracy);

// Observes a failure as a cause has to explain it. See ignoring_rounding().
std::optional<Observation> observe_failure(const Result& failed, const Accuracy& accuracy);

// Returns how often the case can run in one stage. A flaky failure may be too rare for that.
int64_t affordable_tries(const Case& test);

// How well another fault accounts for a failure.
enum class Claim : uint8_t { none, by_condition, by_model };

class Experiments {
 public:
  Experiments(Harness& harness, const Budget& budget, Failure studied);
  // A new failure inside the condition of a known crash can only be studied by running such cases.
  Experiments(Harness& harness, const Budget& budget, const Result& failed);

  Harness& harness() const { return harness_; }
  const Contract& contract() const { return harness_.contract(); }

  void begin_stage(double share = 1);
  bool is_stopped() const;
  bool is_out_of_time() const;  // The whole run's time is up.
  double spent() const;

  // Runs the case under `setup`, to the depth `at` or else `depth`. Returns nothing if the case did
  // not run, needs too many tries or is known to fail, or if another fault has `enough` of a claim
  // to its failure. A failure comes without the calls that follow it.
  std::optional<Result> run(Case test, Claim enough = Claim::by_condition,
                            std::optional<Depth> at = {});
  // Whether the result has the studied failure. If so, that is moved into `verdict.failure`.
  bool shows(std::optional<Result>& result) const;
  // Makes a full check in a new process, as `replay` would, even shortly after the deadline.
  Result try_afresh(const Trial& trial, const Setup& with, Wait wait = Wait::brief);
  // These return the result only if this very case, with all its calls, has the studied failure.
  // A failure within the history does not count, even if that step is the same case: a flaky case
  // fails somewhere in any long history of itself.
  std::optional<Result> shown_by(const Case& test);
  std::optional<Result> shown_afresh(const Trial& trial, const Setup& with);
  bool always_shows_afresh(const Trial& trial, const Setup& with, int runs);
  Stacks stacks_of(const Result& failed);

  Failure studied;
  Setup setup{.is_fresh = false};
  Depth depth = Depth::full;
  int32_t worker_options = 0;
  std::function<Claim(const Result&)> claim;
  std::function<void(const Result&)> on_other_failure;

 private:
  bool is_thorough() const { return needs_thorough_check(studied.site); }

  Harness& harness_;
  const Budget& budget_;
  Clock::time_point start_ = Clock::now();
  bool insists_ = false;
  double modelled_ = 0;
  double stage_end_ = 0;
};

}  // namespace quantcheck
