// The search of one kernel, a round of cases at a time.
//
// kernel_search.cpp has the course of the search: its start, its steps, when it is over, and its
// report. round.cpp draws, runs and counts the cases of one round. model_layers.cpp reports on the
// layers of a model.
//
// Within a round, each case depends only on the seed, on its index and on what earlier rounds have
// learnt. The results are counted in the order of the indices once the round is over. So the lanes
// may take the cases in any order, and --jobs does not change what a number of --cases finds.
#pragma once

#include "properties/search/case_supply.h"
#include "properties/search/saved_cases.h"

namespace quantcheck {

class KernelSearch {
 public:
  // `shared` is null unless the kernels share a suite's references.
  KernelSearch(const KernelInfo& kernel, const SearchOptions& options, const Budget& budget,
               FindingStore& store, size_t lanes, SuiteCases* shared,
               std::atomic<bool>& any_has_failed);

  // Takes from the store the findings that the next step is to try on this kernel.
  void fetch_findings() { saved_cases_.fetch_new_entries(); }
  // Returns false once the search is over. A further step still tries what other kernels have found
  // since. Trouble with the kernel or a helper ends only this search, and finish() reports it.
  bool step();
  // Puts what the steps have found into the store. Returns false if there was nothing new.
  bool enter_faults();
  // This runs nothing more on the kernel. A search that stopped short of its work is an error.
  KernelReport finish(Lines& errors);

  // Returns what the cases have cost for each area. The kernel with the least charge goes next.
  double charge() const { return cost_ / static_cast<double>(1 + supply_.areas()); }

 private:
  // A scheduled case, and what has become of it on its lane.
  struct RoundCase : ScheduledCase {
    Drawn drawn;
    std::optional<Result> result;
    Facts facts;
    Trace trace;
    bool was_skipped = false;  // The draw has avoided a case inside a finding of this run.
    double seconds = 0;
  };

  void start();
  void unless_in_trouble(const std::function<void()>& work);
  bool take_step();
  bool is_called_off() const { return options_.stops_at_first && any_has_failed_ && !has_failed_; }
  bool is_too_late() const { return budget_.last_start && Clock::now() > *budget_.last_start; }
  bool is_out_of_time() const;
  int64_t cases_left();
  int64_t draws_left() const;
  bool is_over();
  Answer ask(const Case& unfilled, size_t lane);

  void run_round();
  void draw_and_run(size_t lane, RoundCase& one);
  How how_to_check(const RoundCase& one, const Trial& trial, Random& random) const;
  bool is_layer_itself(const RoundCase& one) const;
  double seconds_on(Op op, const std::string& path, double modelled) const;
  void charge_for(const RoundCase& one);
  void count(const RoundCase& one);

  void list_layers();
  void count_node(size_t layer, bool is_as_it_is, const Result& result);
  void count_layer(int64_t index, bool is_as_it_is, const Result& result);
  void note_layers_outside_domain();

  const SearchOptions& options_;
  const Budget& budget_;
  FindingStore& store_;
  SuiteCases* shared_;
  std::atomic<bool>& any_has_failed_;  // Some kernel of the run has failed.
  Harness harness_;
  Triage triage_{harness_, budget_, !options_.suite && !options_.stops_at_first,
                 options_.folders.pending};
  SavedCases saved_cases_{harness_, triage_, store_, options_, budget_};
  KernelReport& report_ = harness_.report();
  uint64_t seed_;
  CaseSupply supply_{harness_.contract(), options_.settings.where, seed_,
                     [this](const Case& unfilled) { return ask(unfilled, 0); }};
  Coverage coverage_;
  std::unique_ptr<Guide> guide_;
  // For each group of paths, the seconds of its cases by the clock and by the model.
  std::map<std::string, std::pair<double, double>> timings_;
  int64_t wanted_;
  int64_t further_cases_ = 0;  // These are the cases of operators that qc_op lacks.
  bool has_started_ = false;
  bool has_ended_ = false;
  bool has_failed_ = false;
  bool was_called_off_ = false;
  bool has_had_output_ = false;
  bool is_traced_ = false;
  bool is_abandoned_ = false;  // Nothing more may run on the kernel.
  std::string trouble_;
  size_t faults_entered_ = 0;
  int64_t idle_ = 0;  // How many fresh draws there have been since a case last ran.
  int64_t hangs_ = 0;
  int64_t slow_starts_ = 0;
  double cost_ = 0;
};

}  // namespace quantcheck
