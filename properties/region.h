// The part of the space of cases in which a fault shows, learnt from cases that fail and pass.
#pragma once

#include <string>
#include <vector>

#include "corpus/condition.h"
#include "properties/needs.h"

namespace quantcheck {

class Region {
 public:
  void add_failure(const Subject& subject);
  void add_pass(const Subject& subject) { passes_.push_back(sample(subject)); }
  void absorb(const Region& other);
  // For a related kernel, which has its own name for a path.
  void rename_path(const std::string& from, const std::string& to);

  bool has_failed_on(const std::string& path) const;
  // Whether it has all that every failure so far had, of what a shrink takes out.
  bool has_needs(const Subject& subject) const { return has_all(needs_of(subject), needs_); }

  // A short conjunction that holds on every failure and on as few passes as it can.
  std::string condition() const;

 private:
  using Sample = std::vector<FeatureValue>;  // In the order of all_features().
  static Sample sample(const Subject& subject);

  std::vector<Sample> failures_;
  std::vector<Sample> passes_;
  Needs needs_ = ~Needs();
};

}  // namespace quantcheck
