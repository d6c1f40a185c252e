// Running variations of a failing case, to shrink it and to understand it.
#pragma once

#include <atomic>
#include <functional>
#include <optional>

#include "properties/hypothesis.h"
#include "properties/trial.h"

namespace quantcheck {

struct Result {
  Trial trial;
  Verdict verdict;

  // Of a pass, or of a failure with wrong values in the last call.
  std::optional<Observation> observe(Rounding rounding) const;
};

class Experiments {
 public:
  // Whether a failure is already accounted for, and so must not be mistaken for this one.
  enum class Account : uint8_t { none, by_region, by_model };
  using Explained = std::function<Account(const Result&)>;

  Experiments(Worker& worker, const KnownSet& known, Explained explained = {})
      : worker_(worker), known_(known), explained_(std::move(explained)) {}

  Worker& worker() const { return worker_; }
  const Contract& contract() const { return worker_.contract(); }

  // A failure that comes and goes needs several runs before a pass means anything.
  void set_repeats(int repeats) { repeats_ = repeats; }
  int repeats() const { return repeats_; }

  // With little time, a diagnosis makes do with fewer samples.
  void set_hurried(bool is_hurried) { is_hurried_ = is_hurried; }
  bool is_hurried() const { return is_hurried_; }

  // For a failure that shows in a case's first run, the other runs are only a cost.
  void set_runs_once(bool runs_once) { runs_once_ = runs_once; }

  // Once the flag is set nothing more runs, so a shrink ends with what it has.
  void stop_on(const std::atomic<bool>* flag) { interrupted_ = flag; }
  void stop_after_hangs(int64_t hangs) { hang_limit_ = worker_.hangs() + hangs; }
  // Each stage, such as a shrink, has this long from its start_clock().
  void limit_stages_to(std::optional<Duration> limit) { stage_limit_ = limit; }
  void start_clock() {
    if (stage_limit_) deadline_ = std::chrono::steady_clock::now() + *stage_limit_;
  }
  bool is_stopped() const {
    return (interrupted_ != nullptr && *interrupted_) || worker_.hangs() >= hang_limit_ ||
           (deadline_ && std::chrono::steady_clock::now() >= *deadline_);
  }

  // Nothing if the case did not run, is a known finding, or has at least this good an account.
  std::optional<Result> run(Case test, Account enough = Account::by_region) const;

 private:
  Worker& worker_;
  const KnownSet& known_;
  Explained explained_;
  int repeats_ = 1;
  bool is_hurried_ = false;
  bool runs_once_ = false;
  const std::atomic<bool>* interrupted_ = nullptr;
  int64_t hang_limit_ = INT64_MAX;
  std::optional<Duration> stage_limit_;
  std::optional<std::chrono::steady_clock::time_point> deadline_;
};

}  // namespace quantcheck
