// A CaseSupply says which cases one kernel gets next. It owns the explorer, which knows what the
// kernel takes, the sources, and the scheduler that chooses among them. A search and libFuzzer's
// target both get their cases here.
#pragma once

#include "properties/search/scheduler.h"

namespace quantcheck {

// A turn at drawing a case. The draw may give nothing.
struct ScheduledCase {
  const Source* source;
  Scheduler::Turn turn;
  Draw draw;
  int64_t index;  // Turns are numbered from 0.
};

class CaseSupply {
 public:
  // The explorer puts its own questions to `ask`.
  CaseSupply(const Contract& contract, uint64_t seed, Ask ask)
      : contract_(contract), random_(seed), ask_(std::move(ask)) {}

  // Opens the usual sources. Returns false if the kernel seems to take no case.
  bool open();
  // Every source must be added before the first round.
  void add(Source source) { sources_.push_back(std::move(source)); }
  bool has_sources() const { return !sources_.empty(); }

  // Schedules a round of up to `most` cases. The first rounds are short, so that later cases
  // profit from what the first ones show.
  std::vector<ScheduledCase> schedule(int64_t most);
  void settle(const ScheduledCase& done, double cost) { scheduler_.settle(done.turn, cost); }

  Explorer& explorer() { return explorer_; }
  const Explorer& explorer() const { return explorer_; }

  int64_t next_index = 0;
  std::vector<Spot> bugs;  // One source draws cases near these.

 private:
  const Contract& contract_;
  Random random_;
  Ask ask_;
  Explorer explorer_{contract_};
  bool explores_ = false;
  std::vector<Source> sources_;
  Scheduler scheduler_;
};

}  // namespace quantcheck
