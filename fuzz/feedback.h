// Feedback tells libFuzzer about a run. libFuzzer sees none of our code, so every counter is set
// here.
//
// Half of the counters are the edges that an instrumented kernel took. The other half are hashes of
// facts, which also guide the search on a library with no instrumentation. A fact is one of:
// - how far the two sides of one of the kernel's comparisons were apart;
// - a pair of traits that the case has, or a corner that it is in;
// - the class of values that one feature is in, such as "output_channels % 16 == 3";
// - how near the kernel's largest error came to the tolerance.
// The facts about the case count separately for each path and operator.
#pragma once

#include <span>
#include <vector>

#include "fuzz/counters.h"
#include "properties/check/trial.h"
#include "properties/check/verdict.h"

namespace quantcheck {

class Feedback {
 public:
  struct News {
    bool any = false;               // Some counter reached a size that it never had.
    bool edge = false;              // The kernel took an edge for the first time.
    std::vector<uint32_t> counted;  // This lists the counters that were set.
  };

  explicit Feedback(std::span<uint8_t> counters) : counters_(counters) {}

  // `paths` is the explorer's name for the case's path.
  News record(const Trial& trial, const Verdict& verdict, const Trace& trace,
              const std::string& paths, uint32_t kernel_salt);

 private:
  void count(size_t index, uint32_t hits);
  void mark(std::initializer_list<int64_t> fact);
  void record_features(const Subject& subject);

  std::span<uint8_t> counters_;
  std::vector<uint8_t> sizes_seen_ = std::vector<uint8_t>(FEEDBACK_COUNTERS);
  uint64_t context_ = 0;  // This hashes the kernel, its path and the operator.
  News news_;
};

}  // namespace quantcheck
