// Counts how often corners have come up together, in ones, twos and threes.
#pragma once

#include <cstdint>
#include <vector>

#include "generators/recipe.h"

namespace quantcheck {

class Combinations {
 public:
  void add(const Recipe& recipe);

  // Higher for more, and rarer, combinations. A corner that no recipe has had counts for nothing:
  // it is most likely out of reach.
  double novelty(const Recipe& recipe) const;

 private:
  std::vector<uint32_t> counts_;
};

}  // namespace quantcheck
