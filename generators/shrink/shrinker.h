// The shrinker turns a failing case into a small one that fails too.
//
// It is a greedy descent. Cases are ordered by their Complexity. The shrinker edits its best case,
// and keeps the result if that is simpler and the predicate says that it still fails:
//
//   repeat until nothing changes:
//     drop features: the form, earlier calls, the bias, the clamp, threads, ...
//     cut: lower each dimension, in the operator's own way
//     if no value went, simplify the types, scales and zero points, and then the values
//   try each cut again with new data, and start over if one works
//
// A cut changes the sums, and may move every output onto a clamp, where no bug shows. So a cut that
// fails is tried again with the output's scale refitted, and with the slices from the other end.
//
// Invariants:
// - best() is valid, has weights that conform to the contract, and satisfies the predicate.
// - Every accepted step lowers the complexity, so a shrink ends.
// - The predicate is called only on valid, simpler cases, and at most `budget` times.
//
// The shrinker knows no operator. Its edits come from edits/edits.h and the OperatorGenerator.
#pragma once

#include <array>
#include <functional>
#include <vector>

#include "generators/edits/edits.h"

namespace quantcheck {

// The entries are compared in order. They count the calls, the values, the attributes, the unusual
// parameters, the tensors that are not constant, and the magnitudes of all numbers.
using Complexity = std::array<double, 6>;

Complexity complexity_of(const Case& test);

// An edit may make a case larger, as long as its work stays below this.
inline constexpr double kCheapWork = 1e5;

class Shrinker {
 public:
  using Predicate = std::function<bool(const Case&)>;
  using Cut = std::function<void(Case&, Keep)>;

  Shrinker(Case start, const Contract& contract, Predicate still_fails, int64_t budget);

  const Case& best() const { return best_; }
  bool exhausted() const { return budget_ <= 0 || (is_stopped_ && is_stopped_()); }

  // A large candidate takes long to make, so the shrinker calls `is_stopped` before each one.
  void stop_when(std::function<bool()> is_stopped) { is_stopped_ = std::move(is_stopped); }

  // Runs the whole algorithm above.
  void run();
  // Tries only the cuts that leave at most a quarter of an extent, with one run each. All of an
  // extent's runs together cost about as much as one run of the whole case.
  void cut_deeply();
  // Takes far fewer runs, and leaves the last few values to run(). A failure that shows with any
  // data needs only one run for each shape.
  void run_briefly(bool shows_with_any_data);
  bool is_brief() const { return is_brief_; }

  // The passes are made of the steps below. Each `attempt` is true if best() has changed.
  bool attempt(const Edit::Apply& edit);
  // Tries an edit that changes the sums, and then tries it with the output refitted.
  bool attempt_refitted(const Edit::Apply& edit);
  // Tries an edit that removes values. Once the shrinker is stuck, it also tries new data.
  bool attempt_reshaped(const Edit::Apply& edit);
  // Tries an edit of dimensions, keeping the slices from the start, the end or both ends.
  bool attempt_cut(const Cut& cut);

  // Lowers the variable that `find` gives for the best case, for as long as that works.
  void lower(const std::function<std::optional<Variable>(const Case&)>& find);
  // Tries each edit that simplifies the best case at this stage.
  void simplify(Edit::Simplifies stage);

 private:
  void drop_features();
  void cut_values();
  void run_passes();
  std::optional<Case> edited(const Edit::Apply& edit) const;
  bool offer(Case candidate);
  bool offer_refitted(Case candidate);

  Case best_;
  Case unfilled_best_;  // A cut is tried on this first, to learn cheaply which shape it gives.
  Complexity complexity_;
  Contract contract_;
  Predicate still_fails_;
  std::function<bool()> is_stopped_;
  int64_t budget_;
  int redraws_ = 0;
  bool is_brief_ = false;
  bool shows_with_any_data_ = false;
  std::vector<Shape> tried_sizes_;  // A brief run tries each shape only once in a round.
};

// These two passes are in numbers.cpp.
void simplify_parameters(Shrinker& shrinker);
void simplify_values(Shrinker& shrinker);

// Lists smaller values to try for an integer, with the boldest first.
std::vector<int64_t> smaller_integers(int64_t value, int64_t least);

// Lists the simpler cases that are one step away, for rapidcheck.
std::vector<Case> smaller_cases(const Case& test, const Contract& contract);

}  // namespace quantcheck
