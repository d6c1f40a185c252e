// The explorer finds out which cases a kernel takes, and spreads new cases over the kernel's paths
// and over the corners of each path.
//
// A kernel may take only a tiny part of all cases, and each of its fast paths takes less still, so
// random cases would seldom reach most of its code. But the kernel's select() is cheap, and names
// the path that an unfilled case would take. The explorer calls select() through an Ask function,
// and keeps the shapes that were accepted as starting points for new ones.
//
// The shapes are kept by area. An area is one path with one operator, and with one rank if the
// operator has code for each rank. Each area has a pool, which holds its latest shapes, its latest
// shapes in each corner, the parents that breed.h uses, and counts of the combinations of corners
// and of facts that it has had.
//
//   discover():  draw shapes until the kernel has taken a few, and climb toward its domain
//   survey():    vary the accepted shapes, to find more paths and corners
//   for each case:
//     plan():      draw a fresh shape, or vary one from an area's pool, as the Aim says
//     remember():  add the shape to the pool of the path that it took
//
// Invariants:
// - The explorer never draws data, and never runs the kernel.
// - The Ask function has accepted the unfilled case of every Plan that is returned.
// - Every pool has at least one shape. So survey(), plan() and any_shape() may be called once
//   discover() has returned true.
// - A pool keeps a fixed number of shapes, and paths are grouped if there are too many areas.
// - Only discover(), survey() and remember() change the explorer.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "generators/explore/breed.h"
#include "generators/explore/resample.h"

namespace quantcheck {

// An Aim says where a planned case should lie:
//   anywhere  on any path
//   corner    in one of a path's least tried corners
//   rare      where the path has had few cases with the same pairs of facts
//   along     at the end of a long walk along a path
//   border    one step from a path's known shapes, which may cross to another path
enum class Aim : uint8_t { anywhere, corner, rare, along, border };

// Returns the path and the corners of a bug. `as_found` is null if only the shrunk case is left.
Spot spot_of(const Case& shrunk, const Case* as_found, const std::string& path);

class Explorer {
 public:
  explicit Explorer(const Contract& contract) : contract_(contract) {}

  // Asks until the kernel has taken a few unfilled cases. Returns false if it took none.
  bool discover(Random& random, const Ask& ask);
  // Looks for paths, and corners of them, that have not been reached yet.
  void survey(Random& random, const Ask& ask, int64_t questions);

  // Counts the areas. Each area keeps its number as more are found, unless the paths get grouped.
  size_t areas() const { return pools_.size(); }

  // Says how much an area's latest cases have added to its coverage of pairs.
  double rarity_in(size_t area) const { return pools_[area].pairs.usual_rarity(); }

  // Returns the name under which a path is explored. A kernel that names its code after the shape
  // has a path for each case. So when there are too many areas, the digits in names are ignored,
  // and if there are still too many, all paths count as one.
  std::string group_of(const std::string& path) const;

  // Planning changes nothing, so any number of threads may plan between two calls of remember().
  std::optional<Plan> plan(Random& random, const Ask& given, Aim aim, size_t area) const;
  // This overload draws the aim and the area.
  std::optional<Plan> plan(Random& random, const Ask& ask) const;
  // Plans a case that keeps the spot's path and most of its corners.
  std::optional<Plan> near(Random& random, const Ask& ask, Spot spot) const;
  const CaseShape& any_shape(Random& random) const;

  void remember(const CaseShape& shape, const std::string& path);

 private:
  // Shapes is a ring buffer of the latest shapes.
  struct Shapes {
    std::vector<CaseShape> latest;
    size_t added = 0;

    void add(const CaseShape& shape, size_t most);
  };
  struct Pool {  // Each area has one pool.
    std::string path;
    Op op;
    int rank;
    Combinations combinations;
    PairCounts pairs;
    Shapes all;
    Shapes parents;
    int64_t outsiders = 0;
    std::map<const Corner*, Shapes> corners;
  };

  Ask grouped(const Ask& ask) const;
  void coarsen_groups();
  const Pool* find_pool(const CaseShape& shape, const std::string& path) const;
  void add_to_pool(const CaseShape& shape, const std::string& path, bool has_run = false);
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
