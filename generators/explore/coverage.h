// Combinatorial coverage says which pairs and triples of facts (facts.h) have run together.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "generators/explore/facts.h"

namespace quantcheck {

// Counts how often each pair of facts has run, so that a search can steer toward the rare ones.
class PairCounts {
 public:
  explicit PairCounts(Op op) : facts_(count_facts(op)) {}

  void add(const Facts& facts);
  // Returns the sum of 1 / (1 + count) over the case's pairs.
  double rarity(const Facts& facts) const;
  // Returns the mean rarity that the latest cases had when they were added.
  double usual_rarity() const { return usual_rarity_; }

 private:
  size_t facts_;
  std::vector<uint8_t> counts_;
  int64_t added_ = 0;
  double usual_rarity_ = 0;
};

// Records each pair and each triple that has run, for the report.
class Coverage {
 public:
  void add(Op op, const Facts& facts);

  int64_t pairs() const { return pairs_; }
  int64_t triples() const { return triples_; }
  // Returns the share of the latest cases' triples that had not run before. By Good and Turing's
  // rule, it is the chance that a triple of the next case is new.
  double share_of_new_triples() const { return recent_ > 0 ? recent_new_ / recent_ : 0; }

 private:
  // Each pair b < a has a row of bits. Bit b is for the pair, and bit c < b for the triple.
  struct Table {
    std::vector<size_t> first_word;  // The rows of each b start here, in the order of a.
    std::vector<uint64_t> words;
  };

  std::map<Op, Table> tables_;
  int64_t cases_ = 0;
  int64_t pairs_ = 0;
  int64_t triples_ = 0;
  double recent_ = 0;
  double recent_new_ = 0;
};

}  // namespace quantcheck
