// Keeps shrinking and diagnosis from taking most of a timed search.
#pragma once

#include <map>
#include <string>

#include "properties/triage.h"

namespace quantcheck {

class TriageTime {
 public:
  void spend(const std::string& path, double seconds) { seconds_on_[path] += seconds; }

  void count_case(const std::string& path, bool has_failed) {
    excess_failures_[path] += (has_failed ? 1 : 0) - kRiddledShare;
  }

  double total() const {
    double all = 0;
    for (const auto& [path, seconds] : seconds_on_) all += seconds;
    return all;
  }

  // `searched` is all the time that the kernel has had.
  Haste haste_on(const std::string& path, double searched) const {
    if (total() <= kShare * searched) return Haste::none;
    const auto spent = seconds_on_.find(path);
    const bool has_had_enough =
        spent != seconds_on_.end() && spent->second > kShareOfPath * searched;
    if (!has_had_enough) return Haste::brief;
    const auto excess = excess_failures_.find(path);
    const bool is_riddled = excess != excess_failures_.end() && excess->second > 0;
    return is_riddled ? Haste::only_if_few : Haste::only_if_apart;
  }

 private:
  static constexpr double kShare = 0.2;
  // One fault can fail in a dozen ways, and each would be shrunk as a new one.
  static constexpr double kShareOfPath = 0.04;
  static constexpr double kRiddledShare = 0.125;

  std::map<std::string, double> seconds_on_;
  std::map<std::string, double> excess_failures_;  // Over that share of the path's cases.
};

}  // namespace quantcheck
