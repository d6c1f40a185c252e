#include "generators/explore/coverage.h"

#include <algorithm>
#include <bit>

#include "oracle/vectorized.h"

namespace quantcheck {
namespace {

// The counts are halved this often, so the rare pairs never reach the limit of a byte.
constexpr int64_t kCasesPerHalving = 4096;
constexpr int64_t kCasesInUsualRarity = 32;
// The latest cases are about this share of all, so the estimate gets steadier as a search goes on.
constexpr double kShareOfLatest = 0.1;

constexpr size_t row_of_pairs(size_t larger) { return larger * (larger - 1) / 2; }
constexpr size_t words_up_to(size_t bit) { return bit / 64 + 1; }

constexpr std::array<float, 256> kRarities = [] {
  std::array<float, 256> rarities{};
  for (size_t count = 0; count < rarities.size(); ++count)
    rarities[count] = 1 / static_cast<float>(1 + count);
  return rarities;
}();

struct NewBits {
  int64_t all = 0;
  int64_t pairs = 0;
};

QUANTCHECK_VECTORIZED NewBits set_bits(std::span<const uint16_t> facts, const size_t* first_word,
                                       uint64_t* words) {
  NewBits added;
  std::array<uint64_t, words_up_to(Facts::kMostOfOperator)> so_far{};
  for (size_t i = 0; i < facts.size(); ++i) {
    const size_t b = facts[i];
    const size_t width = words_up_to(b);
    so_far[b / 64] |= uint64_t{1} << b % 64;
    for (const uint16_t a : facts.subspan(i + 1)) {
      uint64_t* row = words + first_word[b] + (a - b - 1) * width;
      added.pairs += static_cast<int64_t>(~row[width - 1] >> b % 64 & 1);
      for (size_t word = 0; word < width; ++word) {
        added.all += std::popcount(so_far[word] & ~row[word]);
        row[word] |= so_far[word];
      }
    }
  }
  return added;
}

}  // namespace

void PairCounts::add(const Facts& facts) {
  const std::span<const uint16_t> all = facts.all();
  if (all.empty()) return;
  counts_.resize(row_of_pairs(facts_));
  ++added_;
  usual_rarity_ +=
      (rarity(facts) - usual_rarity_) / static_cast<double>(std::min(added_, kCasesInUsualRarity));
  for (size_t a = 1; a < all.size(); ++a) {
    uint8_t* row = &counts_[row_of_pairs(all[a])];
    for (const uint16_t b : all.first(a)) row[b] += row[b] < UINT8_MAX ? 1 : 0;
  }
  if (added_ % kCasesPerHalving != 0) return;
  for (uint8_t& count : counts_) count /= 2;
}

double PairCounts::rarity(const Facts& facts) const {
  const std::span<const uint16_t> all = facts.all();
  if (counts_.empty()) return static_cast<double>(row_of_pairs(all.size()));
  // Separate sums let the additions overlap.
  std::array<float, 4> sums{};
  for (size_t a = 1; a < all.size(); ++a) {
    const uint8_t* row = &counts_[row_of_pairs(all[a])];
    size_t b = 0;
    for (; b + sums.size() <= a; b += sums.size()) {
      for (size_t i = 0; i < sums.size(); ++i) sums[i] += kRarities[row[all[b + i]]];
    }
    for (; b < a; ++b) sums[0] += kRarities[row[all[b]]];
  }
  return sums[0] + sums[1] + sums[2] + sums[3];
}

void Coverage::add(Op op, const Facts& facts) {
  const int64_t count = std::ssize(facts.all());
  if (count == 0) return;
  Table& table = tables_[op];
  if (table.words.empty()) {
    size_t size = 0;
    for (size_t b = 0, all = count_facts(op); b < all; ++b) {
      table.first_word.push_back(size);
      size += (all - b - 1) * words_up_to(b);
    }
    table.words.resize(size);
  }
  const NewBits added = set_bits(facts.all(), table.first_word.data(), table.words.data());
  pairs_ += added.pairs;
  triples_ += added.all - added.pairs;
  const double kept = 1 - 1 / (1 + kShareOfLatest * static_cast<double>(cases_++));
  const int64_t own_triples = count * (count - 1) * (count - 2) / 6;
  recent_ = kept * recent_ + static_cast<double>(own_triples);
  recent_new_ = kept * recent_new_ + static_cast<double>(added.all - added.pairs);
}

}  // namespace quantcheck
