// Shares a kernel's cost among the sources of its cases.
//
// A source has one account, or one for each area of the kernel, with equal parts of its share. Each
// account is charged what its cases cost, and the least charged for its share goes next. So a dear
// path or a dear kind of case gets fewer cases, and needs no rule of its own.
#pragma once

#include <span>
#include <vector>

#include "properties/search/source.h"

namespace quantcheck {

class Scheduler {
 public:
  struct Turn {
    size_t source;
    size_t area;
    double expected_cost;
  };

  // Charges the turn what the account's cases have cost on average, so that a round can be planned
  // before any of it runs. At least one source must have a share.
  Turn next(std::span<const Source> sources, size_t areas);
  void settle(const Turn& turn, double cost);

 private:
  struct Account {
    double share = 0;
    double charge = 0;  // For its share.
    double cost = 0;
    double turns = 0;
  };

  std::vector<std::vector<Account>> accounts_;  // By source and area.
  double now_ = 0;                              // The charge of the account that went last.
};

}  // namespace quantcheck
