// The state of one shrink, and the order that it descends.
#pragma once

#include <array>
#include <functional>
#include <vector>

#include "oracle/contract.h"
#include "oracle/operators/geometry.h"

namespace quantcheck {

// Compared from the first entry on: calls, values, attributes, parameters, patterns, magnitudes.
using Complexity = std::array<double, 6>;
Complexity complexity_of(const Case& test);

// Invariant: best() is valid, has weights that conform to the contract, and satisfies the
// predicate. Each accepted step lowers its complexity, so a shrink ends.
class Shrinker {
 public:
  using Predicate = std::function<bool(const Case&)>;
  using Edit = std::function<void(Case&)>;

  Shrinker(Case start, const Contract& contract, Predicate still_fails, int64_t budget);

  const Case& best() const { return best_; }
  bool exhausted() const { return budget_ <= 0 || (is_stopped_ && is_stopped_()); }
  // A large candidate takes long to make, even if the predicate will not run it.
  void stop_when(std::function<bool()> is_stopped) { is_stopped_ = std::move(is_stopped); }

  bool attempt(const Edit& edit);
  // For an edit that changes the sums: tries it again with the output refitted.
  bool attempt_refitted(const Edit& edit);
  // For an edit that removes values: once stuck, tries it again with new data too.
  bool attempt_reshaped(const Edit& edit);
  // The same for the shape that `change` makes, with the values from either end or, once stuck,
  // from both.
  bool attempt_geometry(const std::function<void(Geometry&)>& change);

  // Runs every pass until none makes progress, and then tries each cut again with new data.
  void run();
  // Leaves the last few values to run(), and takes far fewer runs. A failure that shows with any
  // data needs only one run for each shape.
  void run_briefly(bool shows_with_any_data);
  bool is_brief() const { return is_brief_; }

 private:
  void run_passes();
  void cut_values();
  std::optional<Case> edited(const Edit& edit) const;
  bool offer(Case candidate);
  bool offer_refitted(Case candidate);

  Case best_;
  Complexity complexity_;
  Contract contract_;
  Predicate still_fails_;
  std::function<bool()> is_stopped_;
  int64_t budget_;
  int redraws_ = 0;
  bool is_brief_ = false;
  bool shows_with_any_data_ = false;
  std::vector<Geometry> tried_shapes_;  // While it is brief.
};

// The passes. Each tries its own kind of simplification on best() until that stops working.
void drop_features(Shrinker& shrinker);
void delete_slices(Shrinker& shrinker);
void flatten_operator(Shrinker& shrinker);
void delete_concat_slices(Shrinker& shrinker);
void simplify_parameters(Shrinker& shrinker);
void simplify_values(Shrinker& shrinker);
// For formats other than static 8-bit ones.
void simplify_format(Shrinker& shrinker);
void delete_blocks(Shrinker& shrinker);

// One try at doing without each feature.
void cut_whole_features(Shrinker& shrinker);

// Smaller values to try for an integer, boldest first.
std::vector<int64_t> smaller_integers(int64_t value, int64_t least);

// Simpler cases one step away, for rapidcheck.
std::vector<Case> smaller_cases(const Case& test, const Contract& contract);

}  // namespace quantcheck
