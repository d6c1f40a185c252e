#include "properties/growth_budget.h"

#include <algorithm>

namespace quantcheck {
namespace {

constexpr double kSecondsForEachOrdinary = 0.25;
constexpr double kSecondsForEachAfterFault = 1;
// Ordinary cases find the common faults for less.
constexpr double kCasesBeforeGrowth = 300;
// The time of a smaller case is mostly fixed, and says little about a large one.
constexpr double kTellingWork = 100'000;
constexpr double kSecondsPerWorkAtBest = 1e-9;
constexpr double kUsualSecondsOfCase = 0.02;
// Far below the timeout, which a correct kernel must not come near.
constexpr double kMostSecondsOfCase = 1;

}  // namespace

void GrowthBudget::record_ordinary(const std::string& path, double work, double seconds) {
  ordinary_.add(1, seconds);
  if (work >= kTellingWork) work_on_[path].add(work, seconds);
}

void GrowthBudget::record_grown(const std::string& path, double work, double seconds) {
  grown_.add(1, seconds);
  work_on_[path].add(work, seconds);
}

double GrowthBudget::share_of_cases(bool has_found_fault) const {
  if (ordinary_.amount < kCasesBeforeGrowth) return 0;
  const double due =
      (has_found_fault ? kSecondsForEachAfterFault : kSecondsForEachOrdinary) * ordinary_.seconds;
  if (grown_.seconds + other_seconds_ >= due) return 0;
  // Twice the rate that would keep level, so that it catches up.
  return std::min(2 * (due / ordinary_.amount) / grown_.each(), 0.5);
}

// A path that has not been timed may be a slow fallback for large layers.
double GrowthBudget::seconds_per_work_on(const std::string& path) const {
  if (const auto spent = work_on_.find(path); spent != work_on_.end()) return spent->second.each();
  double slowest = kSecondsPerWorkAtBest;
  for (const auto& [other, spent] : work_on_) slowest = std::max(slowest, spent.each());
  return slowest;
}

double GrowthBudget::chance_on(const std::string& path, double work) const {
  const double seconds = work * seconds_per_work_on(path);
  return seconds > kMostSecondsOfCase ? 0 : std::min(kUsualSecondsOfCase / seconds, 1.0);
}

}  // namespace quantcheck
