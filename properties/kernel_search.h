// The search of one kernel, a round of cases at a time.
#pragma once

#include <deque>

#include "generators/explorer.h"
#include "generators/growth.h"
#include "properties/detours.h"
#include "properties/finding_board.h"
#include "properties/growth_budget.h"
#include "properties/pace.h"
#include "properties/path_census.h"
#include "properties/search.h"
#include "properties/suite_cases.h"
#include "properties/triage.h"
#include "properties/triage_time.h"

namespace quantcheck {

// What the searches of several kernels may have in common.
struct SharedWork {
  SuiteCases* cases = nullptr;
  FindingBoard* findings = nullptr;
  PathCensus* paths = nullptr;
};

// Within a round, each attempt depends only on its index and on what earlier rounds learnt, so the
// lanes may take them in any order.
class KernelSearch {
 public:
  // The clock of a timed search starts here.
  KernelSearch(const KernelInfo& kernel, const SearchOptions& options, SharedWork shared = {});

  // False once the search is over. A further step still tries what the others have found since.
  bool step();
  // Asks nothing more of the kernel.
  KernelOutcome finish();

  // The time and cases so far, for the size of the kernel. The least is next in line.
  double turns_taken() const;

 private:
  using Clock = std::chrono::steady_clock;
  struct Attempt;

  bool may_follow_the_clock() const;
  bool is_out_of_time() const;
  int64_t attempts_left() const;
  bool is_over() const;
  Ask ask(Worker& worker, bool avoids_findings = false) const;
  std::optional<Plan> plan_case(Random& random, Worker& worker, Attempt& attempt) const;
  std::optional<Trial> generate(Worker& worker, int64_t index, Attempt& attempt) const;
  bool steps_around(const Trial& trial) const;
  Verdict run_checks(Worker& worker, const Trial& trial, bool in_full) const;
  Attempt try_case(Worker& worker, int64_t index) const;
  void run_round();
  void record(Attempt& attempt);
  void record_time(const Attempt& attempt);
  void learn_from(Attempt& attempt);
  void triage(const Result& result, int64_t index);
  void follow_leads();
  void try_shared_findings();
  void take_in(Finding& finding);
  void save(Finding& finding);
  void replay_known();
  void conclude();

  const SearchOptions& options_;
  SharedWork shared_;
  uint64_t seed_;
  int64_t largest_round_;
  int64_t wanted_;
  std::deque<Worker> workers_;
  const KnownSet known_;
  Explorer explorer_;
  Pace pace_;
  Growth growth_;
  GrowthBudget growth_budget_;
  Detours detours_;
  Triage triage_;
  KernelOutcome outcome_;
  Clock::time_point start_ = Clock::now();
  Random random_{seed_};
  std::optional<bool> takes_cases_;
  int64_t attempts_ = 0;
  int64_t idle_ = 0;
  int64_t hangs_ = 0;
  size_t posts_seen_ = 0;
  TriageTime triage_time_;
  bool found_ = false;
};

}  // namespace quantcheck
