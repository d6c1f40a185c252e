// The search of one kernel, a round of cases at a time.
#pragma once

#include "properties/search/saved_cases.h"
#include "properties/search/scheduler.h"

namespace quantcheck {

// Within a round, each attempt depends only on its index and on what earlier rounds learnt, so the
// lanes may take them in any order.
class KernelSearch {
 public:
  KernelSearch(const KernelInfo& kernel, const SearchOptions& options, const Budget& budget,
               FindingStore& store, size_t lanes, SuiteCases* shared,
               std::atomic<bool>& any_has_failed);

  // Takes the findings that the next step is to try from the casebook.
  void fetch_findings() { saved_cases_.fetch_new_entries(); }
  // False once the search is over. A further step still tries what the others have found since.
  // Trouble with the kernel or a helper ends this search alone, and finish() reports it.
  bool step();
  // Puts what the steps have found into the casebook. False if there was nothing.
  bool enter_faults();
  // Asks nothing more of the kernel. A search that stopped short of its work is an error.
  KernelReport finish(Lines& errors);

  // What its cases have cost for each of its areas. The least is next in line.
  double charge() const;

 private:
  struct ScheduledCase;

  void start();
  void unless_in_trouble(const std::function<void()>& work);
  bool take_step();
  bool is_called_off() const;
  bool is_too_late() const;
  bool is_out_of_time() const;
  int64_t attempts_left() const;
  bool is_over();
  Answer ask(const Case& unfilled, size_t lane);
  void draw_case(size_t lane, ScheduledCase& attempt);
  void run_case(size_t lane, ScheduledCase& attempt);
  bool is_large(const ScheduledCase& attempt) const;
  std::vector<std::span<ScheduledCase>> parts_of(std::span<ScheduledCase> left) const;
  void run_round();
  void record(ScheduledCase& attempt);
  bool is_layer_itself(const ScheduledCase& attempt) const;
  void record_companion(const Verdict& verdict);
  void record_layer(const ScheduledCase& attempt);
  void note_layers_outside_domain();
  double seconds_on(const std::string& path, double modelled) const;

  const SearchOptions& options_;
  const Budget& budget_;
  FindingStore& store_;
  SuiteCases* shared_;
  std::atomic<bool>& any_has_failed_;  // Of the whole run.
  Harness harness_;
  Triage triage_{harness_, budget_, !options_.suite && !options_.stops_at_first,
                 options_.folders.pending};
  SavedCases saved_cases_{harness_, triage_, store_, options_, budget_};
  KernelReport& report_ = harness_.report();
  Explorer explorer_{harness_.contract()};
  std::vector<Spot> near_faults_;
  std::unique_ptr<Guide> guide_;
  std::vector<Source> sources_;
  Scheduler scheduler_;
  std::map<std::string, std::pair<double, double>>
      timings_;  // By group of paths: the clock's and the model's.
  uint64_t seed_;
  Random random_{seed_};
  int64_t wanted_;
  bool has_started_ = false;
  bool has_ended_ = false;
  bool has_failed_ = false;
  bool was_called_off_ = false;
  bool has_had_output_ = false;
  bool is_traced_ = false;
  bool is_abandoned_ = false;  // The kernel runs no more.
  std::string trouble_;
  size_t faults_entered_ = 0;
  int64_t attempts_ = 0;
  int64_t idle_ = 0;
  int64_t hangs_ = 0;
  int64_t slow_starts_ = 0;
  double cost_ = 0;
};

}  // namespace quantcheck
