// The frontier keeps the cases that have reached an instrumented kernel's rarest branches, so that
// mutations start from there.
//
// A bug often lies behind several conditions, each of which few cases meet. libFuzzer keeps the
// first input that meets each one, but not the input that meets two of them at once, unless that
// takes a new edge. A compiler often joins such conditions without any edge between them.
//
// A branch is an edge, or one outcome of a comparison: less, equal or greater. A case scores the
// sum of log(cases / count) over its branches, which is high if it takes several rare ones. Each
// branch keeps its best case, and pick() favours the branches that the fewest cases have taken. A
// kept score fades each time that it is picked, so a mutant that does as well soon takes its place,
// and the search walks along the branch.
#pragma once

#include <unordered_map>

#include "generators/random.h"
#include "worker/worker.h"

namespace quantcheck {

class Frontier {
 public:
  struct Kept {
    Case test;
    std::vector<wire_comparison> misses;  // These comparisons had only one outcome, and no match.
  };

  void add(const Case& test, const Trace& trace);
  bool empty() const { return branches_.empty(); }
  std::shared_ptr<const Kept> pick(Random& random);

 private:
  struct Branch {
    int64_t count = 0;
    double score = -1;
    std::shared_ptr<const Kept> best;
  };

  std::unordered_map<uint64_t, size_t> places_;  // This gives each branch's index.
  std::vector<Branch> branches_;
  int64_t cases_ = 0;
};

}  // namespace quantcheck
