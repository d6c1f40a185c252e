// Keeps shrinking and diagnosis from taking most of a timed search.
#pragma once

#include <map>
#include <string>

#include "properties/triage.h"

namespace quantcheck {

class TriageTime {
 public:
  void spend(const std::string& path, double seconds) { seconds_on_[path] += seconds; }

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
    return has_had_enough ? Haste::only_if_apart : Haste::brief;
  }

 private:
  static constexpr double kShare = 0.2;
  // One fault can fail in a dozen ways, and each would be shrunk as a new one.
  static constexpr double kShareOfPath = 0.04;

  std::map<std::string, double> seconds_on_;
};

}  // namespace quantcheck
