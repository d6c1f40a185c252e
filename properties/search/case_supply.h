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
  int64_t index = 0;  // Turns are numbered from 0.
};

// The operators of qc_op and the further ones are explored apart, and each of the two parts gets
// half of the cost. So the layers keep their share, however many operators a kernel declares.
class CaseSupply {
 public:
  // The explorers put their own questions to `ask`. `where` may spare them some operators.
  CaseSupply(const Contract& contract, const std::optional<Condition>& where, uint64_t seed,
             Ask ask);

  // Opens the usual sources. Returns false if the kernel seems to take no case.
  bool open();
  // Every source must be added before the first round.
  void add(Source source) { sources_.push_back(std::move(source)); }
  bool has_sources() const { return !sources_.empty(); }

  bool is_open(bool further) const { return parts_[further ? 1 : 0].is_open; }
  // Stops the usual sources of one part. The other part must still be open.
  void close(bool further) { parts_[further ? 1 : 0].is_open = false; }

  // Schedules a round of up to `most` cases. The first rounds are short, so that later cases
  // profit from what the first ones show.
  std::vector<ScheduledCase> schedule(int64_t most);
  void settle(const ScheduledCase& done, double cost) { scheduler_.settle(done.turn, cost); }

  void remember(const CaseShape& shape, const std::string& path) {
    part_of(shape.op()).explorer.remember(shape, path);
  }
  // One source draws cases near these.
  void add_bug(const Spot& spot) { part_of(spot.shape.op()).bugs.push_back(spot); }
  std::string group_of(Op op, const std::string& path) const {
    return parts_[is_further_operator(op) ? 1 : 0].explorer.group_of(path);
  }
  size_t areas() const { return parts_[0].explorer.areas() + parts_[1].explorer.areas(); }

  // Returns how far the cases have grown toward their full sizes, from 0 to 1.
  double growth() const {
    return std::clamp(static_cast<double>(next_index) / tuning::kDrawsToGrow, tuning::kFirstGrowth,
                      1.0);
  }

  int64_t next_index = 0;

 private:
  struct Part {
    Contract contract;  // This has only the part's operators.
    Explorer explorer{contract};
    std::vector<Spot> bugs{};
    bool is_open = false;
  };
  Part& part_of(Op op) { return parts_[is_further_operator(op) ? 1 : 0]; }

  Random random_;
  Ask ask_;
  std::array<Part, 2> parts_;
  std::vector<Source> sources_;
  Scheduler scheduler_;
};

}  // namespace quantcheck
