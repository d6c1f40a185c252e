// Running variations of a failing case under one budget, to shrink it and to understand it.
#pragma once

#include <functional>

#include "properties/harness/harness.h"
#include "properties/triage/hypothesis.h"
#include "properties/tuning.h"

namespace quantcheck {

struct Budget {
  bool is_timed = false;  // Costs are read off the clock, and not modelled.
  std::optional<Clock::time_point> deadline;
  double stage_seconds = tuning::kSecondsOfStage;
  std::optional<Clock::time_point> last_start;  // Even of a kernel's first case.

  bool is_past(Clock::duration grace = {}) const {
    return deadline && Clock::now() >= *deadline + grace;
  }
  // For a kernel's own regression cases, which go before its search whatever the time.
  How saved_runs() const { return {.deadline = last_start}; }
  // For what must still be tried once the time is up.
  How late_runs() const {
    return {.deadline = deadline ? std::optional(*deadline + tuning::kGrace) : std::nullopt};
  }
};

// The calls after the one that failed are no part of the failure.
Result up_to_failing_call(Result result);

// Of a pass, or of a failure with wrong values in the last call.
std::optional<Observation> observe(const Result& result, Rounding rounding);

// Of one case, in one stage: a failure that comes by chance may be too rare to study.
int64_t affordable_tries(const Case& test);

// How well another fault accounts for a failure.
enum class Claim : uint8_t { none, by_condition, by_model };

class Experiments {
 public:
  Experiments(Harness& harness, const Budget& budget, Failure studied);

  Harness& harness() const { return harness_; }
  const Contract& contract() const { return harness_.contract(); }

  void begin_stage(double share = 1);
  bool is_stopped() const;
  bool is_out_of_time() const;  // The run's, and not only the stage's.
  double spent() const;

  // Under `setup`, and as deep as `depth` unless told. Nothing if the case did not run, needs too
  // many tries, is known to fail, or is claimed at least that well. A failure comes without the
  // calls that follow it.
  std::optional<Result> run(Case test, Claim enough = Claim::by_condition,
                            std::optional<Depth> at = {});
  // Whether it is the studied failure, which is then the verdict's own.
  bool shows(std::optional<Result>& result) const;
  // In full and in a new process, as `replay` would. Runs for a while even when the budget is
  // spent.
  Result try_afresh(const Trial& trial, const Setup& with, Wait wait = Wait::brief);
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
  double modelled_ = 0;
  double stage_end_ = 0;
};

}  // namespace quantcheck
