// Tells a leak from a cache. A cache grows with each new case, and a leak grows with each repeat.
//
// Some of a search's cases measure the heap around a second run. A case under which the heap
// has grown is a suspect. When the search ends, each suspect runs again and again, and it leaks if
// the heap grows every time.
#pragma once

#include "properties/check/trial.h"
#include "properties/check/verdict.h"

namespace quantcheck {

class Leaks {
 public:
  void note(const Trial& trial, const Verdict& verdict);

  // `run` checks a case with these options of the worker. Returns a warning if the kernel leaks.
  std::optional<std::string> confirm(
      const std::function<Verdict(const Trial&, int32_t options)>& run);

 private:
  std::vector<std::pair<int32_t, Trial>> suspects_;  // Only the largest growths are kept.
};

}  // namespace quantcheck
