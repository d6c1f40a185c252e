// Keeps a kernel's slow paths, such as a reference fallback, and its slow threads from taking most
// of a timed search.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <string>

namespace quantcheck {

class Pace {
 public:
  struct Load {
    double work = 0;
    bool has_threads = false;
    double wakings = 0;  // See most_wakings().
  };

  void record(const std::string& path, Load load, double seconds);

  // `drawing` is the time that it took to come up with a case.
  void record_full_check(Load load, double drawing, double checking);

  // Most faults show in a case's first run. Where the other runs cost more than a new case, only
  // some cases get them.
  bool can_afford_full_check(Load load, int64_t attempt) const;

  // A path whose large cases make it far slower than most paths gets mostly small ones, until they
  // no longer do. Likewise, few cases get threads while those have had most of the time, and
  // few get many threads for many groups on a path that wakes them for each.
  bool can_afford(const std::string& path, Load load, int64_t attempt) const;

 private:
  struct Spent {
    double seconds = 0;
    double cases = 0;
    double small_seconds = 0;
    double small_cases = 0;

    double mean() const { return seconds / cases; }
    double small_mean() const { return small_seconds / small_cases; }
    double large_mean() const {
      return (seconds - small_seconds) / std::max(cases - small_cases, 1.0);
    }
  };

  // Starts from a guess, since the first case to find out can take seconds.
  struct Wakings {
    double count = 500;
    double seconds = 0.005;
  };

  bool have_threads_had_enough() const;
  bool can_afford_wakings(const std::string& path, Load load, int64_t attempt) const;

  std::map<std::string, Spent> spent_;
  std::map<std::string, Wakings> wakings_;
  Spent with_threads_;
  Spent without_threads_;
  // Of the full checks, without threads and with.
  std::array<double, 2> drawing_{};
  std::array<double, 2> checking_{};
};

}  // namespace quantcheck
