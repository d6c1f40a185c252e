// One kernel under test. Every command runs its cases through this, so it alone decides what is
// known, hung or refused, and what a pass is worth.
//
// A failure is dropped only if a known finding excuses it. Each comes with what its process had run
// before, since that may be part of it.
#pragma once

#include <atomic>
#include <deque>

#include "corpus/known.h"
#include "generators/explore/plan.h"
#include "properties/check/check.h"
#include "properties/check/trial.h"
#include "properties/harness/leaks.h"
#include "properties/reach.h"
#include "properties/record.h"

namespace quantcheck {

using Clock = std::chrono::steady_clock;
double seconds_since(Clock::time_point start);

// What the user asks of every command.
struct Settings {
  std::optional<Duration> timeout;
  std::vector<KnownFinding> known;
  std::optional<Condition> where;
  const std::atomic<bool>* interrupted = nullptr;
  ReplayLine replay_line;

  bool is_interrupted() const { return interrupted != nullptr && *interrupted; }
};

struct How {
  Depth depth = Depth::full;
  Wait wait = Wait::full;
  std::optional<Clock::time_point> deadline;
  size_t lane = 0;
  bool insists = false;                   // Runs even a case that is known to crash or hang.
  bool is_conformed = false;              // See CheckOptions.
  const KnownFinding* ignored = nullptr;  // The case runs as if this finding were not known.
  bool is_thorough = true;                // See CheckOptions.
  int32_t worker_options = 0;             // See CheckOptions.
};

// What it takes for a failure to show.
struct Setup {
  History history;
  int64_t tries = 1;
  bool is_fresh = true;  // It starts in a new process.
};
Setup setup_of(const CaseFile& file);  // So that a pass of it means something.

struct Result {
  Trial trial;
  Verdict verdict;
  const KnownFinding* known = nullptr;  // One whose condition the case meets.
  std::optional<Failure> excused;       // By that one.
  History history;                      // Of a failure: the last runs before it,
  int64_t runs_before = 0;              // and how many there were in all.
  int64_t tries = 1;
  double modelled_cost = 0;
  const KnownFinding* known_of_equivalent = nullptr;  // One that kept a twin from running.
};

// What has become of a finding on one kernel: see retest.h.
struct Standing {
  enum class State : uint8_t {
    open,    // The bug still shows, or nothing could be found out.
    passes,  // The bug does not show, but that proves no fix.
    fixed
  };

  State state = State::open;
  std::string doubt;        // Why it is not fixed.
  bool has_passed = false;  // Its reproducer has, every time.
};

class Harness {
 public:
  // Each lane has a worker. Those with a lane as an argument are safe on one thread for each.
  Harness(const KernelInfo& kernel, const Settings& settings, size_t lanes = 1);

  const KernelInfo& kernel() const { return lanes_.front().worker.kernel(); }
  const Contract& contract() const { return kernel().contract; }
  const Settings& settings() const { return settings_; }
  size_t lanes() const { return lanes_.size(); }
  Worker& worker(size_t lane = 0) { return lanes_[lane].worker; }

  // Whether the kernel takes the outline, and it can meet --where.
  Answer ask(const Case& unfilled, size_t lane = 0);
  bool is_wanted(const Trial& trial) const;
  bool is_known(const Subject& unfilled) const;

  Result run(Trial trial, const How& how = {});
  // Until it fails. If only a step of the history fails, the result is that step's.
  Result run(const Trial& trial, const Setup& setup, const How& how = {});
  // Judges a run that was made for another purpose, as run() would.
  Result judge(Trial trial, const RunOutput& execution);

  // The known findings that concern this kernel, less those that have been withdrawn.
  const std::vector<const KnownFinding*>& known() const { return known_; }
  // For a saved case, which may be its own known finding. Returns the harness's copy of it, or null
  // if it does not concern this kernel.
  const KnownFinding* also_know(const KnownFinding& known);
  // The finding excuses nothing from now on.
  void withdraw(const KnownFinding& known) { std::erase(known_, &known); }
  // What retest.h has found out about each known finding, so that it runs each only once.
  std::map<const KnownFinding*, Standing> standings;

  void count(const Result& result);
  void count_excluded(const KnownFinding& known);
  void note_known(const KnownFinding& known, bool is_fixed = false);
  KernelReport& report() { return report_; }
  // The failures that no run has shown, such as a death in select() or between two calls.
  std::vector<Result> take_failures_outside_runs();
  bool has_seen(const Signature& signature) const;  // In a run, excused or not.
  // After the last case. Gives the reason if the kernel refuses a case that it has run before, as
  // one that leaks does, and warns of a leak. Returns the stray failures.
  std::vector<Result> wind_up(const How& how = {});
  // A kernel must run its own regression case, unless its contract now rules that out. If so, this
  // warns that the case guards nothing, and returns the breach.
  std::optional<std::string> exempt_regression(const std::filesystem::path& path, const Case& test);
  // For one that did not run. Unless it is exempt, the kernel does not pass.
  void note_refused_regression(const std::filesystem::path& path, const Case& test);
  // Adds the warnings about a pass, or why nothing ran.
  KernelReport conclude(bool is_fixed_set);

 private:
  struct Lane {
    Lane(const KernelInfo& kernel, const Settings& settings)
        : worker(kernel, settings.timeout, settings.interrupted) {}

    Worker worker;
    int64_t process = 0;  // That the rest describes.
    std::deque<Step> history;
    int64_t values = 0;
    int64_t runs = 0;
    std::optional<Trial> last_pass;
    bool has_refused_since = false;
    int64_t most_runs = 0;     // Of any of its processes.
    std::set<Signature> seen;  // Excused or not.
    Reach reach;
  };

  std::vector<const KnownFinding*> known_for(const Trial& trial,
                                             const KnownFinding* ignored = nullptr) const;
  static void excuse(std::span<const KnownFinding* const> known, Result& result);
  static void remember(Lane& lane, Result& result);
  CheckOptions check_options(Result& result, std::span<const KnownFinding* const> known,
                             const How& how);
  void warn_of_baseline(KernelReport& report) const;

  const Settings& settings_;
  std::deque<Lane> lanes_;
  std::vector<const KnownFinding*> concerning_;  // Withdrawn or not.
  std::vector<const KnownFinding*> known_;
  std::deque<KnownFinding> also_known_;
  KernelReport report_;
  NeverGot never_got_;
  Leaks leaks_;
  std::string not_compared_;      // The last reason,
  std::string baseline_failure_;  // and the last failure of the baseline.
};

}  // namespace quantcheck
