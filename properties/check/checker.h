// The state that the steps of one check share. check.h describes the steps.
#pragma once

#include "properties/check/check.h"
#include "properties/check/failure.h"
#include "properties/tuning.h"

namespace quantcheck {

class Checker {
 public:
  Checker(Worker& its_worker, const Case& checked, std::span<const Reference> answers,
          const CheckOptions& given);

  size_t last_call() const { return references.size() - 1; }
  // A further run is worth making only if there are outputs to compare, and no failure yet.
  bool has_right_outputs() const { return !verdict.failure && !verdict.got.empty(); }
  // Adds the check's wait, its deadline and the overruns that are excused so far.
  RunOptions complete(RunOptions how) const;

  // Runs the case, or an equivalent one. After an excused overrun it runs again, and this run and
  // all later ones allow just that overrun.
  RunOutput run(const RunOptions& how, const std::shared_ptr<const Case>& equivalent = nullptr);
  // An overrun ends a run, so it could hide an overrun of another buffer. This adds those.
  void find_overruns_behind(const Stop& first);
  // Judges the last call of a further run, which is of the case or of an equivalent one.
  Verdict judge_further_run(const Case& ran_case, const RunOutput& ran) const;
  // Fails the case if another run's outputs differ from verdict.got.
  void compare(Property property, std::string_view other_name, size_t call, const Values& other);
  Verdict conclude();

  Worker& worker;
  const Case& test;
  std::span<const Reference> references;
  const CheckOptions& options;
  Verdict verdict;

 private:
  RunOutput run_once(const RunOptions& how, const std::shared_ptr<const Case>& equivalent);

  std::optional<Failure> clobber_;
  std::optional<Failure> first_excused_;
  uint32_t excused_overruns_ = 0;
};

void check_overlapping_threads(Checker& checker);
void check_equivalent_cases(Checker& checker);
void check_on_zeroed_heap(Checker& checker);
void check_as_second_call(Checker& checker);
void check_beside_other_operators(Checker& checker);
// If the case has passed, a difference from the baseline fails it. If its values are already wrong,
// the failure's detail gets a remark on how the baseline does.
void compare_with_baseline(Checker& checker, const RunOutput& own);

}  // namespace quantcheck
