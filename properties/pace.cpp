#include "properties/pace.h"

#include <algorithm>

#include "oracle/geometry.h"

namespace quantcheck {
namespace {

constexpr double kSmallWork = 4000;
constexpr double kMostSlowness = 1.5;

}  // namespace

void Pace::record(const std::string& path, double seconds) {
  Spent& spent = spent_[path];
  spent.seconds += seconds;
  ++spent.cases;
}

bool Pace::can_afford(const std::string& path, const Case& outline) const {
  const auto own = spent_.find(path);
  if (own == spent_.end() || work_of(outline) <= kSmallWork) return true;
  double all = 0;
  double much_faster = 0;
  for (const auto& [other, spent] : spent_) {
    all += spent.cases;
    if (kMostSlowness * spent.mean() < own->second.mean()) much_faster += spent.cases;
  }
  return much_faster < all / 3;
}

}  // namespace quantcheck
