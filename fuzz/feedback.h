// What libFuzzer is told about a run. It sees no code of the oracle's: every counter is set here,
// from the kernel's trace and from facts about the case that stand in for a trace where a library
// has none.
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
    std::vector<uint32_t> counted;  // The counters that were set.
  };

  explicit Feedback(std::span<uint8_t> counters) : counters_(counters) {}

  // `paths` is the explorer's name for the case's path.
  News record(const Trial& trial, const Verdict& verdict, const Trace& trace,
              const std::string& paths, uint32_t kernel_salt);

 private:
  void count(size_t index, uint32_t hits);
  void mark(std::initializer_list<int64_t> fact);
  void record_shape(const Geometry& geometry);
  void record_concat(const Case& test);
  void record_saturation(const Case& test);
  void record_outputs(const Trial& trial, const Verdict& verdict);

  std::span<uint8_t> counters_;
  std::vector<uint8_t> sizes_seen_ = std::vector<uint8_t>(FEEDBACK_COUNTERS);
  uint64_t context_ = 0;  // The kernel, its path and the operator.
  News news_;
};

}  // namespace quantcheck
