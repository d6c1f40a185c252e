// One kernel inside the fuzzer: where its next case comes from, and running it.
#pragma once

#include <deque>
#include <unordered_map>

#include "fuzz/feedback.h"
#include "fuzz/hints.h"
#include "fuzz/slice.h"
#include "generators/explorer.h"
#include "properties/detours.h"

namespace quantcheck {

class FuzzedKernel {
 public:
  struct Run {
    std::optional<Finding> failure;  // Not confirmed.
    bool is_seen = false;            // It meets the condition of an earlier finding.
    bool is_news = false;
    bool was_run = false;
  };

  FuzzedKernel(const KernelInfo& kernel, const SliceOrder& order,
               std::span<const KnownFinding> known, std::vector<Case> seeds);

  KernelOutcome& outcome() { return outcome_; }
  bool takes_cases(Random& random);

  // A case that is waiting its turn, or a new one, or else a mutation of `base`.
  std::optional<Case> next_case(Random& random, const Case* base);
  std::optional<Case> cross(Random& random, const Case& base, const Case& donor);

  // The counts go to `outcome`, which for a stored input is not the kernel's own.
  Run run(Case test, Feedback& feedback, KernelOutcome& outcome);

 private:
  Answer ask(const Case& outline);
  bool is_wanted(Case& test);
  bool is_avoided(const Trial& trial) const;
  std::optional<Case> generate(Random& random);
  void queue_hints(const Trial& trial, bool has_new_edge);

  Worker worker_;
  KnownSet known_;
  Condition where_;
  std::vector<Condition> hangs_;
  std::vector<Condition> crashes_;
  Detours detours_;
  std::vector<Condition> seen_;
  Explorer explorer_;
  std::optional<bool> takes_cases_;
  std::vector<Case> seeds_;
  size_t seeds_tried_ = 0;
  int64_t generated_ = 0;
  bool is_traced_;
  std::vector<wire_comparison> comparisons_;            // Of the last case that ran.
  std::unordered_map<uint32_t, int64_t> hinted_sites_;  // To the values of the case that was used.
  std::deque<std::pair<std::shared_ptr<const Solved>, Hint>> hints_;
  KernelOutcome outcome_;
};

}  // namespace quantcheck
