// A Harness is one kernel under test. Every command runs its cases through it, so that a case means
// the same in `check`, `fuzz`, `replay`, `bench` and triage.
//
// check() judges one case and remembers nothing. The harness adds what lasts from case to case:
//
//   - The known findings (known_findings.h). They excuse failures, and keep a case from running if
//     it is known to crash or hang.
//   - What each process has run (process_history.h), since a bug may need an earlier case.
//   - The kernel's report (tally.cpp): the counts, and the warnings about how much a pass is worth.
//
// These always hold:
//
//   - A failure is dropped only if an active known finding excuses it, and the Result then names
//     that finding.
//   - Each failure comes with what its process had run before it.
//   - A Result's modelled cost does not depend on the clock, so neither do the cases that a search
//     with --cases draws next.
//   - Running a case counts nothing. The caller decides which results to count(), so the
//     experiments of triage stay out of the report.
//
// A harness has one or more lanes, each with its own worker. The methods that take a lane may run
// at once, on one thread for each lane. All other methods are for one thread.
#pragma once

#include <atomic>

#include "generators/explore/plan.h"
#include "properties/check/check.h"
#include "properties/harness/known_findings.h"
#include "properties/harness/process_history.h"
#include "properties/reach.h"

namespace quantcheck {

using Clock = std::chrono::steady_clock;
inline double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

// The user's choices that apply to every command.
struct Settings {
  std::optional<Duration> timeout;
  std::vector<KnownFinding> known;
  std::optional<Condition> where;
  const std::atomic<bool>* interrupted = nullptr;
  ReplayLine replay_line;
  // If this is set, a failure shrinks only to the cases that it accepts.
  std::function<bool(const Trial&)> may_shrink_to;

  bool is_interrupted() const { return interrupted != nullptr && *interrupted; }
};

// How to run one case. The fields without a comment are described in CheckOptions.
struct How {
  Depth depth = Depth::full;
  Wait wait = Wait::full;
  std::optional<Clock::time_point> deadline;
  size_t lane = 0;
  bool insists = false;  // The case runs even if it is known to crash or hang.
  bool is_conformed = false;
  const KnownFinding* ignored = nullptr;  // The case runs as if this finding were not known.
  bool is_thorough = true;
  int32_t worker_options = 0;
};

// What a failure needs besides its case.
struct Setup {
  History history;
  int64_t tries = 1;
  bool is_fresh = true;  // The run starts in a new process.
};
// Returns a setup with enough tries that a pass of the saved case means something.
Setup setup_of(const CaseFile& file);

struct Result {
  Trial trial;
  Verdict verdict;
  const KnownFinding* known = nullptr;  // The case meets this finding's condition.
  std::optional<Failure> excused;       // `known` has excused this failure.
  History history;                      // A failure has the last runs of its process.
  int64_t runs_before = 0;              // How many runs the process had made in all.
  int64_t tries = 1;
  double modelled_cost = 0;
  const KnownFinding* known_of_equivalent = nullptr;  // It kept an equivalent case from running.
  bool is_forced = false;      // The case is known to crash or hang, and the caller has insisted.
  bool is_of_history = false;  // The case itself has not failed, but a step of its Setup has.
};

class Harness {
 public:
  Harness(const KernelInfo& kernel, const Settings& settings, size_t lanes = 1);

  const KernelInfo& kernel() const { return lanes_.front().worker.kernel(); }
  const Contract& contract() const { return kernel().contract; }
  const Settings& settings() const { return settings_; }
  size_t lanes() const { return lanes_.size(); }
  Worker& worker(size_t lane = 0) { return lanes_[lane].worker; }
  KnownFindings& known() { return known_; }

  // Says whether the kernel takes a case without data, and whether the case can meet --where.
  Answer ask(const Case& unfilled, size_t lane = 0);
  bool is_wanted(const Trial& trial) const;

  Result run(Trial trial, const How& how = {});
  // Runs the history, and then tries the case until it fails. If only a step of the history fails,
  // the result is that step's.
  Result run(const Trial& trial, const Setup& setup, const How& how = {});
  // Judges a run that was made for another purpose, as run() would.
  Result judge(const Trial& trial, const RunOutput& ran);

  // Returns the deaths in select() or between two calls, unless a run has shown the same failure.
  std::vector<Result> take_failures_outside_runs();
  // Whether a run has had such a failure, even an excused one.
  bool has_seen(const Signature& signature) const;
  // Call this after the last case. It confirms leaks, and notices a kernel that now refuses a case
  // that it has run. Returns the failures that it meets, and those outside runs.
  std::vector<Result> wind_up(const How& how = {});

  KernelReport& report() { return report_; }
  void count(const Result& result);
  void count_excluded(const KnownFinding& known);
  void note_known(const KnownFinding& known, bool is_fixed = false);
  // Adds a finding whose case is in `file`, with the command that replays it.
  Finding& add_finding(Finding finding, const std::filesystem::path& file);
  // A kernel must run its own regression case, unless its contract now rules that case out. If so,
  // this warns that the case guards nothing, and returns the breach.
  std::optional<std::string> exempt_regression(const std::filesystem::path& path, const Case& test);
  // The regression case did not run. Unless it is exempt, the kernel does not pass.
  void note_refused_regression(const std::filesystem::path& path, const Case& test);
  // Returns the report, with the warnings about a pass, or with the reason why nothing ran.
  KernelReport conclude(bool is_fixed_set);

 private:
  struct Lane {
    Lane(const KernelInfo& kernel, const Settings& settings)
        : worker(kernel, settings.timeout, settings.interrupted) {}

    Worker worker;
    ProcessHistory history;
    std::optional<Trial> last_pass;
    bool has_refused_since = false;
    std::set<Signature> seen;
    Reach reach;
  };

  CheckOptions check_options(Result& result, const KnownFindings::List& met, const How& how);
  void note_leak(const Trial& trial, const Verdict& verdict);
  void confirm_leaks(const How& how, std::vector<Result>& failures);
  void warn_of_baseline(KernelReport& report) const;

  const Settings& settings_;
  std::deque<Lane> lanes_;
  KnownFindings known_;
  KernelReport report_;
  std::vector<Condition> never_got_;  // The kernel has declared these, and no case has met them.
  std::vector<std::pair<int32_t, Trial>> leak_suspects_;  // Only the largest growths are kept.
  std::string not_compared_;      // The last reason why the baseline did not take a case.
  std::string baseline_failure_;  // The baseline's last failure.
};

}  // namespace quantcheck
