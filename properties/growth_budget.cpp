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
constexpr double kMostSecondsOfCase = 0.02;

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
  if (grown_.seconds + triage_seconds_ >= due) return 0;
  // Twice the rate that would keep level, so that it catches up.
  return std::min(2 * (due / ordinary_.amount) / (grown_.seconds / grown_.amount), 0.5);
}

double GrowthBudget::chance_on(const std::string& path, double work) const {
  const auto spent = work_on_.find(path);
  if (spent == work_on_.end()) return 1;
  return std::min(kMostSecondsOfCase * spent->second.amount / (work * spent->second.seconds), 1.0);
}

}  // namespace quantcheck
