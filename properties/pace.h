// Keeps a kernel's slow paths, such as a reference fallback, from taking most of a timed search.
#pragma once

#include <map>
#include <string>

#include "oracle/case.h"

namespace quantcheck {

class Pace {
 public:
  void record(const std::string& path, double seconds);

  // A path whose cases take far longer than those of most paths gets only small ones, until they
  // no longer do.
  bool can_afford(const std::string& path, const Case& outline) const;

 private:
  struct Spent {
    double seconds = 0;
    double cases = 0;

    double mean() const { return seconds / cases; }
  };

  std::map<std::string, Spent> spent_;
};

}  // namespace quantcheck
