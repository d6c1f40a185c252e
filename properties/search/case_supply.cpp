#include "properties/search/case_supply.h"

#include <algorithm>

#include "worker/cores.h"

namespace quantcheck {

namespace {

Contract part_contract(Contract contract, const std::optional<Condition>& where, bool further) {
  if (where) contract.keep_operators_for(*where);
  std::erase_if(contract.operators, [&](Op op) { return is_further_operator(op) != further; });
  return contract;
}

}  // namespace

CaseSupply::CaseSupply(const Contract& contract, const std::optional<Condition>& where,
                       uint64_t seed, Ask ask)
    : random_(seed),
      ask_(std::move(ask)),
      parts_{Part{part_contract(contract, where, false)},
             Part{part_contract(contract, where, true)}} {}

bool CaseSupply::open() {
  const StayOnCore stay(true);
  for (Part& part : parts_) {
    part.is_open = !part.contract.operators.empty() && part.explorer.discover(random_, ask_);
    if (!part.is_open) continue;
    for (Source& source : open_sources(part.explorer, part.contract, part.bugs)) {
      source.share = [this, &part, share = source.share, grows = source.is_large] {
        return part.is_open ? share() * (grows ? growth() : 1) : 0;
      };
      add(std::move(source));
    }
  }
  return has_sources();
}

std::vector<ScheduledCase> CaseSupply::schedule(int64_t most) {
  const int64_t size = std::min(std::max<int64_t>(next_index / 4, 2), most);
  for (Part& part : parts_) {
    if (!part.is_open) continue;
    const StayOnCore stay(true);
    part.explorer.survey(random_, ask_,
                         next_index < tuning::kEarlyAttempts
                             ? 3 * size + 16
                             : std::min(size / 4, tuning::kMostLateQuestions));
  }
  scheduler_.read_shares(sources_);
  std::vector<ScheduledCase> round;
  while (std::ssize(round) < size) {
    const Scheduler::Turn turn = scheduler_.next();
    const Source& source = sources_[turn.source];
    round.push_back({&source, turn, source.next(turn.area)});
  }
  // A large case that started last would keep the other lanes waiting for the round's end.
  std::ranges::stable_partition(round,
                                [](const ScheduledCase& one) { return one.source->is_large; });
  for (ScheduledCase& one : round) one.index = next_index++;
  return round;
}

}  // namespace quantcheck
