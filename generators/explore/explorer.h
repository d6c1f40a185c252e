// Finds out what a kernel takes, and spreads cases over the paths that it names and their corners.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "generators/explore/resample.h"

namespace quantcheck {

// Where a case is to lie: on any path; in a path's least tried corners; a long walk along a path;
// or one step from it, which may cross its border.
enum class Aim : uint8_t { anywhere, corner, along, border };

// The path and the corners of a fault. `as_found` is null if only the shrunk case is left.
Spot spot_of(const Case& shrunk, const Case* as_found, const std::string& path);

class Explorer {
 public:
  explicit Explorer(const Contract& contract) : contract_(contract) {}

  // Asks until the kernel has taken a few outlines. False if it took none.
  bool discover(Random& random, const Ask& ask);
  // Looks for paths, and corners of them, that have not been reached yet.
  void survey(Random& random, const Ask& ask, int64_t questions);

  // An area is a path with one operator and rank: one name often covers separate code for each.
  // They keep their numbers as more are found, unless their paths get grouped.
  size_t areas() const { return pools_.size(); }

  // The name under which a path is explored. A kernel that names its code after the shape has a
  // path for each case, so past a few hundred areas the numbers in a name are ignored, and then the
  // name.
  std::string group_of(const std::string& path) const;

  // These read only, so any number of threads may plan between two calls of remember().
  std::optional<Plan> plan(Random& random, const Ask& given, Aim aim, size_t area) const;
  std::optional<Plan> plan(Random& random, const Ask& ask) const;  // With any aim and area.
  // Keeps the spot's path and most of its corners.
  std::optional<Plan> near(Random& random, const Ask& ask, Spot spot) const;
  const CaseShape& any_shape(Random& random) const;

  void remember(const CaseShape& shape, const std::string& path);

 private:
  // The latest recipes of one kind.
  struct Shapes {
    std::vector<CaseShape> latest;
    size_t added = 0;

    void add(const CaseShape& shape, size_t most);
  };
  struct Pool {  // Of one area.
    std::string path;
    Op op;
    int rank;
    Shapes all;
    std::map<const Corner*, Shapes> corners;
    Combinations combinations;
  };

  Ask grouped(const Ask& ask) const;
  void coarsen_groups();
  const Pool* find_pool(const CaseShape& shape, const std::string& path) const;
  void add_to_pool(const CaseShape& shape, const std::string& path);
  std::optional<Plan> try_shape(Random& random, const Ask& ask, const CaseShape& shape) const;
  std::optional<Plan> fresh(Random& random, const Ask& ask) const;
  std::optional<Plan> walk(Random& random, const Ask& ask, const Pool& pool, int steps,
                           bool may_leave_path) const;
  std::optional<Plan> in_corner(Random& random, const Ask& ask, const Pool& pool) const;
  CaseShape crossover(Random& random, bool network_like) const;

  enum class Grouping : uint8_t { by_name, without_numbers, none };

  Contract contract_;
  Grouping grouping_ = Grouping::by_name;
  std::vector<Pool> pools_;
  int64_t cases_ = 0;
  int64_t empty_cases_ = 0;
};

}  // namespace quantcheck
