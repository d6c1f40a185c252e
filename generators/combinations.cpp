#include "generators/combinations.h"

#include "generators/corners.h"

namespace quantcheck {
namespace {

std::vector<size_t> corners_of(const Recipe& recipe) {
  std::vector<size_t> indices;
  // An empty batch runs next to nothing, so it tests no other corner.
  if (recipe.geometry.batch == 0) return indices;
  for (size_t i = 0; i < all_corners().size(); ++i) {
    if (is_in(all_corners()[i], recipe)) indices.push_back(i);
  }
  return indices;
}

// Numbers the triples a <= b <= c without gaps. A repeated corner makes a pair or a single.
constexpr size_t slot_of(size_t a, size_t b, size_t c) {
  return c * (c + 1) * (c + 2) / 6 + b * (b + 1) / 2 + a;
}

template <class Visit>
void for_each_slot(const std::vector<size_t>& corners, const Visit& visit) {
  for (size_t c = 0; c < corners.size(); ++c) {
    for (size_t b = 0; b <= c; ++b) {
      for (size_t a = 0; a <= b; ++a) visit(slot_of(corners[a], corners[b], corners[c]));
    }
  }
}

}  // namespace

void Combinations::add(const Recipe& recipe) {
  counts_.resize(slot_of(0, 0, all_corners().size()));
  for_each_slot(corners_of(recipe), [&](size_t slot) { ++counts_[slot]; });
}

double Combinations::novelty(const Recipe& recipe) const {
  if (counts_.empty()) return 0;
  std::vector<size_t> corners = corners_of(recipe);
  std::erase_if(corners, [&](size_t c) { return counts_[slot_of(c, c, c)] == 0; });
  double sum = 0;
  for_each_slot(corners, [&](size_t slot) { sum += 1 / (1.0 + counts_[slot]); });
  return sum;
}

}  // namespace quantcheck
