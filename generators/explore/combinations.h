// Counts how often corners have come up together, in ones, twos and threes.
#pragma once

#include <cstdint>
#include <vector>

#include "generators/corners.h"

namespace quantcheck {

// An empty batch runs next to nothing, so it tests no other corner and counts for nothing.
class Combinations {
 public:
  void add(const Corners& corners);

  // Higher for more, and rarer, combinations. A corner that has never come up counts for nothing:
  // it is most likely out of reach.
  double novelty(Corners corners) const;

  // Those that have come up every time, once that says something: a path's price of entry.
  Corners constant() const;

 private:
  uint32_t count_of(const Corner* corner) const;

  std::vector<uint32_t> counts_;
  uint32_t added_ = 0;
};

}  // namespace quantcheck
