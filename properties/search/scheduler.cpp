#include "properties/search/scheduler.h"

#include <algorithm>

namespace quantcheck {

Scheduler::Turn Scheduler::next(std::span<const Source> sources) {
  accounts_.resize(sources.size());
  Turn turn{};
  Account* least = nullptr;
  for (size_t s = 0; s < sources.size(); ++s) {
    const Source& source = sources[s];
    accounts_[s].resize(source.areas ? source.areas() : 1, {.cost = source.usual_cost, .turns = 1});
    const double share = source.share() / static_cast<double>(accounts_[s].size());
    for (size_t area = 0; area < accounts_[s].size(); ++area) {
      Account& account = accounts_[s][area];
      // An account that opens late has nothing to catch up on.
      if (account.share == 0 && share > 0) account.charge = now_ + source.usual_cost / share;
      account.share = share;
      if (share == 0 || (least != nullptr && account.charge >= least->charge)) continue;
      least = &account;
      turn = {s, area, account.cost / account.turns};
    }
  }
  now_ = std::max(now_, least->charge);
  least->charge += turn.expected_cost / least->share;
  return turn;
}

void Scheduler::settle(const Turn& turn, double cost) {
  Account& account = accounts_[turn.source][turn.area];
  if (account.share > 0) account.charge += (cost - turn.expected_cost) / account.share;
  account.cost += cost;
  ++account.turns;
}

}  // namespace quantcheck
