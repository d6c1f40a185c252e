#include "properties/search/case_supply.h"

#include "worker/cores.h"

namespace quantcheck {

bool CaseSupply::open() {
  explores_ = explorer_.discover(random_, ask_);
  if (explores_) sources_ = open_sources(explorer_, contract_, bugs);
  return explores_;
}

std::vector<ScheduledCase> CaseSupply::schedule(int64_t most) {
  const int64_t size = std::min(std::max<int64_t>(next_index / 4, 2), most);
  if (explores_) {
    const StayOnCore stay(true);
    explorer_.survey(random_, ask_, next_index < tuning::kEarlyAttempts ? 3 * size + 16 : size / 4);
  }
  std::vector<ScheduledCase> round;
  while (std::ssize(round) < size) {
    const Scheduler::Turn turn = scheduler_.next(sources_, explorer_.areas());
    const Source& source = sources_[turn.source];
    round.push_back({&source, turn, source.next(turn.area), next_index++});
  }
  return round;
}

}  // namespace quantcheck
