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
  // Whether it has all that one form of the failure needs, of what a shrink takes out.
  bool has_needs(const Subject& subject) const;
  // Whether one form of the failure needs all of `least`, and nothing beyond `most`.
  bool has_form_between(const Needs& least, const Needs& most) const;

  // A short conjunction that holds on every failure and on as few passes as it can.
  std::string condition() const { return fit().condition; }

  // Whether one condition tells both regions from their passes as well as one for each does.
  bool joins_well(const Region& other) const;

 private:
  struct Fit {
    std::string condition;
    ptrdiff_t passes_within = 0;
  };
  Fit fit() const;

  using Sample = std::vector<FeatureValue>;  // In the order of all_features().
  static Sample sample(const Subject& subject);

  std::vector<Sample> failures_;
  std::vector<Sample> passes_;
  // One for each shrunk case. What they have in common could be so little that any fault has it.
  std::vector<Needs> forms_;
};

}  // namespace quantcheck
