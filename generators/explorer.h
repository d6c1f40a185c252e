// Finds out what a kernel takes, and spreads cases over the paths that it names and their corners.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "generators/resample.h"

namespace quantcheck {

using PathWeights = std::map<std::string, double>;

class Explorer {
 public:
  explicit Explorer(const Contract& contract) : contract_(contract) {}

  // Asks until the kernel has taken a few outlines. False if it took none.
  bool discover(Random& random, const Ask& ask);
  // Looks for paths, and corners of them, that have not been reached yet.
  void survey(Random& random, const Ask& ask, int64_t questions);

  // Reads only, so any number of threads may plan between two calls of remember().
  std::optional<Plan> plan(Random& random, const Ask& ask) const;
  void remember(const Recipe& recipe, const std::string& path);

  // Faults come in clusters, so a share of the cases will keep this one's path and corners.
  // `as_found` is null if only the shrunk case is left.
  void suspect(const Case& shrunk, const Case* as_found, const std::string& path);

  // For a search that may run long, in which ordinary cases would only repeat themselves.
  void stay_in_corners() { stays_in_corners_ = true; }

  std::set<std::string> paths() const;
  // A path's share of the cases follows its weight. One without a weight has the largest.
  void weigh_paths(PathWeights weights);

  // How many corners of paths there are to search, by weight: a measure of the kernel's size.
  double breadth() const;

 private:
  // The latest recipes of one kind.
  struct Recipes {
    std::vector<Recipe> latest;
    size_t added = 0;

    void add(const Recipe& recipe, size_t most);
  };
  struct Pool {
    Recipes all;
    std::map<const Corner*, Recipes> corners;
    Combinations combinations;
  };
  // One path name often covers separate code for each operator and spatial rank.
  using Pools = std::map<std::tuple<std::string, Op, int>, Pool>;

  static Pools::key_type key_of(const Recipe& recipe, const std::string& path);
  void add_to_pool(const Recipe& recipe, const std::string& path);
  double share_of_corners() const;
  std::optional<Plan> try_recipe(Random& random, const Ask& ask, const Recipe& recipe) const;
  std::optional<Plan> walk(Random& random, const Ask& ask, int steps, bool may_leave_path) const;
  std::optional<Plan> sample_corner(Random& random, const Ask& ask) const;
  std::optional<Plan> sample_near_fault(Random& random, const Ask& ask) const;
  std::optional<Plan> draw_plan(Random& random, const Ask& ask) const;
  double weight_of(const std::string& path) const;
  bool is_due(Random& random, const std::string& path) const;
  const Pools::value_type& any_pool(Random& random) const;
  const Recipe& any_recipe(Random& random) const;
  Recipe crossover(Random& random, bool network_like) const;

  Contract contract_;
  Pools pools_;
  std::vector<Spot> faults_;
  PathWeights weights_;
  double largest_weight_ = 1;
  bool stays_in_corners_ = false;
  int64_t cases_ = 0;
  int64_t empty_cases_ = 0;
};

}  // namespace quantcheck
