// The part of the space of cases in which a fault shows, learnt from cases that fail and pass.
#pragma once

#include <string>
#include <vector>

#include "oracle/features.h"

namespace quantcheck {

class Region {
 public:
  void add_failure(const Subject& subject) { failures_.push_back(sample(subject)); }
  // A pass is `by_data` if the same shape has failed with other values.
  void add_pass(const Subject& subject, bool by_data = false);
  // For a related kernel, which has its own name for a path.
  void rename_path(const std::string& from, const std::string& to);

  size_t size() const { return failures_.size() + passes_.size(); }
  // A short conjunction that holds on every failure and on as few passes as it can; or "true".
  std::string condition() const { return fit().condition; }
  // Whether a condition can take in this failure too, and hardly any more of the passes.
  bool admits(const Subject& subject) const;

 private:
  // In the order of all_features(). Text stands as its place in `words_`.
  using Sample = std::vector<double>;
  struct Term;
  struct Fit {
    std::string condition;
    size_t passes_within = 0;
  };

  Sample sample(const Subject& subject);
  std::vector<Term> candidate_terms() const;
  Fit fit() const;

  std::vector<std::string> words_;
  std::vector<Sample> failures_;
  std::vector<Sample> passes_;
  std::vector<Sample> passes_by_data_;
};

}  // namespace quantcheck
