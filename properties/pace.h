// Keeps a kernel's slow paths, such as a reference fallback, from taking most of a timed search.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace quantcheck {

class Pace {
 public:
  void record(const std::string& path, double work, double seconds);

  // A path whose cases take far longer than those of most paths gets mostly small ones, until they
  // no longer do.
  bool can_afford(const std::string& path, double work, int64_t attempt) const;

 private:
  struct Spent {
    double seconds = 0;
    double cases = 0;
    double small_cases = 0;

    double mean() const { return seconds / cases; }
  };

  std::map<std::string, Spent> spent_;
};

}  // namespace quantcheck
