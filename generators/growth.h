// Grows layers past the second-level cache, where kernels block their work in other ways.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "generators/plan.h"

namespace quantcheck {

// One of the sets that kernels keep in a cache grows to between 128 KiB and 2 MiB: the image, the
// rows under a line of outputs, the weights or the sums. The window, the kind of grouping and the
// remainders of the channels stay. Nothing if that would take too much work, or over 8 MiB in all.
std::optional<Geometry> outgrow_cache(Random& random, Geometry geometry);

bool is_past_first_cache(const Case& test);

// Grows layers that have passed, and networks' layers with the operator and habits of those.
class Growth {
 public:
  void remember_pass(const Recipe& recipe, const std::string& path);

  // A failure that shrinking leaves larger than the first-level cache shows that its path has code
  // for large layers alone. Most grown layers then go to such paths.
  void suspect(const Case& shrunk, const std::string& path);
  bool has_suspects() const { return !suspects_.empty(); }

  // Reads only, as Explorer::plan() does.
  std::optional<Plan> plan(Random& random, const Ask& ask, const Contract& contract) const;

 private:
  struct Suspect {
    Geometry geometry;
    std::string path;
  };

  std::deque<std::pair<Recipe, std::string>> passed_;
  std::vector<Suspect> suspects_;
};

}  // namespace quantcheck
