// The part of the space of cases in which a fault shows, learnt from cases that fail and pass.
#pragma once

#include <string>
#include <vector>

#include "corpus/condition.h"

namespace quantcheck {

class Region {
 public:
  void add_failure(const Subject& subject) { failures_.push_back(sample(subject)); }
  void add_pass(const Subject& subject) { passes_.push_back(sample(subject)); }
  void absorb(const Region& other);

  // A short conjunction that holds on every failure and on as few passes as it can.
  std::string condition() const;

 private:
  using Sample = std::vector<FeatureValue>;  // In the order of all_features().
  static Sample sample(const Subject& subject);

  std::vector<Sample> failures_;
  std::vector<Sample> passes_;
};

}  // namespace quantcheck
