#include "properties/pace.h"

#include "generators/random.h"

namespace quantcheck {
namespace {

constexpr double kSmallWork = 4000;
constexpr double kMostSlowness = 1.5;
constexpr double kLeastSaving = 2.5;
constexpr double kEnoughSmallCases = 4;
constexpr int64_t kAlwaysOneIn = 8;
constexpr int64_t kFullCheckOneIn = 5;
constexpr double kCheapCheck = 1.5;       // Of the time to draw a case.
constexpr double kMostTimeInThreads = 2;  // For each second without them.
constexpr double kUsualSlownessOfThreads = 4;
constexpr double kManyWakings = 100;
constexpr double kMostTimeInWakings = 2;  // In mean cases with threads.

}  // namespace

void Pace::record(const std::string& path, Load load, double seconds) {
  if (load.wakings >= kManyWakings && with_threads_.cases > 0) {
    Wakings& wakings = wakings_[path];
    wakings.count += load.wakings;
    wakings.seconds += std::max(seconds - with_threads_.mean(), 0.0);
  }
  for (Spent* spent : {&spent_[path], load.has_threads ? &with_threads_ : &without_threads_}) {
    spent->seconds += seconds;
    ++spent->cases;
    if (load.work > kSmallWork) continue;
    ++spent->small_cases;
    spent->small_seconds += seconds;
  }
}

void Pace::record_full_check(Load load, double drawing, double checking) {
  drawing_[load.has_threads ? 1 : 0] += drawing;
  checking_[load.has_threads ? 1 : 0] += checking;
}

bool Pace::can_afford_full_check(Load load, int64_t attempt) const {
  const size_t kind = load.has_threads ? 1 : 0;
  return attempt % kFullCheckOneIn == 0 || checking_[kind] <= kCheapCheck * drawing_[kind];
}

// A pool that spins while it waits is very slow with more threads than there are cores.
bool Pace::have_threads_had_enough() const {
  return without_threads_.cases > 0 &&
         with_threads_.seconds > kMostTimeInThreads * without_threads_.seconds &&
         with_threads_.mean() > kUsualSlownessOfThreads * without_threads_.mean();
}

bool Pace::can_afford_wakings(const std::string& path, Load load, int64_t attempt) const {
  if (load.wakings < kManyWakings || with_threads_.cases == 0) return true;
  const auto own = wakings_.find(path);
  const Wakings seen = own == wakings_.end() ? Wakings{} : own->second;
  const double expected = load.wakings * seen.seconds / seen.count;
  return Random(attempt).fraction() * expected <= kMostTimeInWakings * with_threads_.mean();
}

bool Pace::can_afford(const std::string& path, Load load, int64_t attempt) const {
  if (!can_afford_wakings(path, load, attempt)) return false;
  if (attempt % kAlwaysOneIn == 0) return true;
  if (load.has_threads && have_threads_had_enough()) return false;
  if (load.work <= kSmallWork) return true;
  const auto own = spent_.find(path);
  // A path for large layers alone is slow by nature, and would be left with nothing.
  if (own == spent_.end() || own->second.small_cases < kEnoughSmallCases) return true;
  // Where the time goes into generating code, a smaller case saves little.
  if (own->second.large_mean() < kLeastSaving * own->second.small_mean()) return true;
  double all = 0;
  double much_faster = 0;
  for (const auto& [other, spent] : spent_) {
    all += spent.cases;
    if (kMostSlowness * spent.mean() < own->second.mean()) much_faster += spent.cases;
  }
  return much_faster < all / 3;
}

}  // namespace quantcheck
