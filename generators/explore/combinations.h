// Counts how often corners have come up alone, in pairs and in triples.
#pragma once

#include <cstdint>
#include <vector>

#include "generators/corners.h"

namespace quantcheck {

// A case with an empty batch runs almost no code, so it tests no other corner and is not counted.
class Combinations {
 public:
  // `all` are the corners of one operator.
  explicit Combinations(std::span<const Corner> all = {}) : all_(all) {}

  void add(const Corners& corners);

  // Lists the corners that have come up, besides an empty batch. The others are most likely out of
  // reach.
  const Corners& reached() const { return reached_; }
  // Scores a set of such corners. The score is higher for more combinations, and for rarer ones.
  double novelty(const Corners& corners) const;

  // Lists the corners that every case has had, which the path probably requires. The list is empty
  // until there have been enough cases to tell.
  Corners constant() const;

 private:
  uint32_t count_of(const Corner* corner) const;

  std::span<const Corner> all_;
  Corners reached_;
  std::vector<uint32_t> counts_;
  uint32_t added_ = 0;
};

}  // namespace quantcheck
