// Learns where a bug shows, from cases that fail and cases that pass.
//
// The result is a conjunction of terms such as `depth % 8 == 3`. Every term must hold for the
// seeds, which are the finding's reproducers. Other failures are only evidence, because they may
// belong to another bug: a condition scores one point for each failure that it takes in, loses
// three for each pass, and pays a price for each term. So it grows only into places where three
// cases in four fail. A local search looks for the best score, by adding, dropping and replacing
// one term at a time.
#pragma once

#include <string>
#include <vector>

#include "oracle/conditions/features.h"

namespace quantcheck {

class Region {
 public:
  enum class Evidence : uint8_t {
    all,
    // This ignores the passes that the cause's model predicts, as when a dropped zero point is 0.
    // The condition then says where the model holds, and not where cases fail. The model accounts
    // for the data and for sizes at which the bug is hard to see, so there are no terms about the
    // tensors' values and no upper bounds.
    against_the_cause
  };

  void add_seed(const Subject& subject);
  void add_failure(const Subject& subject);
  void add_pass(const Subject& subject, bool is_against_the_cause);

  size_t size() const { return failures_.size() + passes_.size() + predicted_passes_.size(); }
  // Returns "true" if no term is worth its price.
  std::string condition(Evidence evidence) const { return fit(evidence, seeds_.size()).condition; }
  // Whether a condition that takes in the last seed scores about as well as one that need not.
  bool last_seed_fits(Evidence evidence) const;

 private:
  // A sample has a number for each of all_features(). For a word, that is its index in `words_`.
  using Sample = std::vector<double>;
  struct Fit {
    std::string condition;
    double score = 0;
  };

  Sample sample(const Subject& subject);
  Fit fit(Evidence evidence, size_t seeds) const;

  std::vector<std::string> words_;
  std::vector<Sample> seeds_;
  std::vector<Sample> failures_;
  std::vector<Sample> passes_;
  std::vector<Sample> predicted_passes_;
};

}  // namespace quantcheck
