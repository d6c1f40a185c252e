// The scheduler decides which source draws a kernel's next case.
//
// Cases differ in cost by a factor of thousands, so sharing out turns would give nearly all the
// time to the slowest source. The scheduler shares out cost, as stride scheduling does:
//
//   - Each source has a share, and one account. A source that draws for each area of the kernel (a
//     path, an operator and a rank) has one account for each, and divides its share among them.
//   - An account's charge is what its cases have cost, divided by its share.
//   - The account with the least charge gets the next turn.
//
// So the charges stay close together, and over time each account's cost is in proportion to its
// share. An expensive path or kind of case gets fewer turns, and needs no rule of its own.
//
// A whole round is scheduled before any of it runs. So next() charges what the account's cases have
// cost on average, and settle() later corrects that to the real cost.
//
// These always hold:
//
//   - An account whose share is 0 gets no turn. When it gets a share, it starts level with the
//     others, and does not catch up on the turns that it has missed.
//   - The turns depend only on the shares and on the costs passed to settle(). The scheduler reads
//     no clock and draws no random number.
#pragma once

#include "properties/search/source.h"

namespace quantcheck {

class Scheduler {
 public:
  struct Turn {
    size_t source;
    size_t area;
    double expected_cost;
  };

  // Call this before each round. At least one source must have a share.
  void read_shares(std::span<const Source> sources);
  Turn next();
  void settle(const Turn& turn, double cost);

 private:
  struct Account {
    double share = 0;
    double charge = 0;
    double cost = 0;
    double turns = 0;
  };

  std::vector<std::vector<Account>> accounts_;  // The indices are the source and the area.
  double now_ = 0;                              // The charge of the account that went last.
};

}  // namespace quantcheck
