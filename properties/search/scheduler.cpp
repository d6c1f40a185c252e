#include "properties/search/scheduler.h"

#include <algorithm>

namespace quantcheck {

void Scheduler::read_shares(std::span<const Source> sources) {
  accounts_.resize(sources.size());
  for (size_t s = 0; s < sources.size(); ++s) {
    const Source& source = sources[s];
    std::vector<Account>& accounts = accounts_[s];
    accounts.resize(source.areas ? source.areas() : 1, {.cost = source.usual_cost, .turns = 1});
    const auto weight_of = [&](size_t area) { return source.weight ? source.weight(area) : 1; };
    double weights = 0;
    for (size_t area = 0; area < accounts.size(); ++area) weights += weight_of(area);
    for (size_t area = 0; area < accounts.size(); ++area) {
      Account& account = accounts[area];
      const double share = source.share() * weight_of(area) / weights;
      // What an account is ahead of the others stays the same in cost when its share changes. An
      // account that opens late has nothing to catch up on.
      const double ahead =
          account.share > 0 ? (account.charge - now_) * account.share : source.usual_cost;
      if (share > 0 && share != account.share) account.charge = now_ + ahead / share;
      account.share = share;
    }
  }
}

Scheduler::Turn Scheduler::next() {
  Turn turn{};
  Account* least = nullptr;
  for (size_t s = 0; s < accounts_.size(); ++s) {
    for (size_t area = 0; area < accounts_[s].size(); ++area) {
      Account& account = accounts_[s][area];
      if (account.share == 0 || (least != nullptr && account.charge >= least->charge)) continue;
      least = &account;
      turn = {s, area};
    }
  }
  turn.expected_cost = least->cost / least->turns;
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
