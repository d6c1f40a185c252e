#include "generators/explore/combinations.h"

#include <algorithm>

namespace quantcheck {
namespace {

constexpr uint32_t kEnoughToBeConstant = 16;

// Numbers the triples a <= b <= c without gaps. A repeated corner makes a pair or a single.
constexpr size_t slot_of(size_t a, size_t b, size_t c) {
  return c * (c + 1) * (c + 2) / 6 + b * (b + 1) / 2 + a;
}

template <class Visit>
void for_each_slot(const Corner* first, const Corners& corners, const Visit& visit) {
  for (size_t c = 0; c < corners.size(); ++c) {
    for (size_t b = 0; b <= c; ++b) {
      const size_t row = slot_of(0, corners[b] - first, corners[c] - first);
      for (size_t a = 0; a <= b; ++a) visit(row + (corners[a] - first));
    }
  }
}

}  // namespace

void Combinations::add(const Corners& corners) {
  if (has_empty_batch(corners)) return;
  counts_.resize(slot_of(0, 0, all_.size()));
  for (const Corner* corner : corners) {
    if (count_of(corner) == 0) reached_.insert(std::ranges::lower_bound(reached_, corner), corner);
  }
  for_each_slot(all_.data(), corners, [&](size_t slot) { ++counts_[slot]; });
  ++added_;
}

uint32_t Combinations::count_of(const Corner* corner) const {
  if (counts_.empty()) return 0;
  const size_t index = corner - all_.data();
  return counts_[slot_of(index, index, index)];
}

double Combinations::novelty(const Corners& corners) const {
  double sum = 0;
  for_each_slot(all_.data(), corners, [&](size_t slot) {
    const double count = 1.0 + counts_[slot];
    sum += 1 / (count * count);
  });
  return sum;
}

Corners Combinations::constant() const {
  Corners corners;
  for (const Corner* corner : reached_) {
    if (added_ >= kEnoughToBeConstant && count_of(corner) == added_) corners.push_back(corner);
  }
  return corners;
}

}  // namespace quantcheck
