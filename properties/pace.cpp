#include "properties/pace.h"

namespace quantcheck {
namespace {

constexpr double kSmallWork = 4000;
constexpr double kMostSlowness = 1.5;
constexpr double kEnoughSmallCases = 4;
constexpr int64_t kAlwaysOneIn = 8;

}  // namespace

void Pace::record(const std::string& path, double work, double seconds) {
  Spent& spent = spent_[path];
  spent.seconds += seconds;
  ++spent.cases;
  if (work <= kSmallWork) ++spent.small_cases;
}

bool Pace::can_afford(const std::string& path, double work, int64_t attempt) const {
  if (work <= kSmallWork || attempt % kAlwaysOneIn == 0) return true;
  const auto own = spent_.find(path);
  // A path for large layers alone is slow by nature, and would be left with nothing.
  if (own == spent_.end() || own->second.small_cases < kEnoughSmallCases) return true;
  double all = 0;
  double much_faster = 0;
  for (const auto& [other, spent] : spent_) {
    all += spent.cases;
    if (kMostSlowness * spent.mean() < own->second.mean()) much_faster += spent.cases;
  }
  return much_faster < all / 3;
}

}  // namespace quantcheck
