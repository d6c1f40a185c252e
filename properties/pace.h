// Keeps a kernel's slow paths, such as a reference fallback, and its slow threads from taking most
// of a timed search.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace quantcheck {

class Pace {
 public:
  struct Load {
    double work = 0;
    bool has_threads = false;
  };

  void record(const std::string& path, Load load, double seconds);

  // A path whose cases take far longer than those of most paths gets mostly small ones, until they
  // no longer do. Likewise, few cases get threads while those have had most of the time.
  bool can_afford(const std::string& path, Load load, int64_t attempt) const;

 private:
  struct Spent {
    double seconds = 0;
    double cases = 0;
    double small_cases = 0;

    double mean() const { return seconds / cases; }
  };

  bool have_threads_had_enough() const;

  std::map<std::string, Spent> spent_;
  Spent with_threads_;
  Spent without_threads_;
};

}  // namespace quantcheck
