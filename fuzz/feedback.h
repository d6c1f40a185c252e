// What libFuzzer is told about a run. It sees no code of the oracle's: every counter is set here,
// from the kernel's trace and from facts about the case that stand in for a trace where a library
// has none.
#pragma once

#include <span>
#include <vector>

#include "properties/outcome.h"

namespace quantcheck {

inline constexpr size_t kFeedbackCounters = 1 << 16;

class Feedback {
 public:
  struct News {
    bool any = false;   // Some counter reached a size that it never had.
    bool edge = false;  // The kernel took an edge for the first time.
  };

  explicit Feedback(std::span<uint8_t, kFeedbackCounters> counters) : counters_(counters) {}

  News record(const Trial& trial, const Verdict& verdict, const Coverage::Marks& marks,
              const Trace& trace, uint32_t kernel_salt);

 private:
  void count(size_t index, uint32_t hits);
  void mark(std::initializer_list<int64_t> fact);
  void record_shape(const Geometry& geometry);
  void record_concat(const Case& test);
  void record_saturation(const Case& test);
  void record_outputs(const Trial& trial, const Verdict& verdict);

  std::span<uint8_t, kFeedbackCounters> counters_;
  std::vector<uint8_t> sizes_seen_ = std::vector<uint8_t>(kFeedbackCounters);
  uint64_t context_ = 0;  // The kernel, its path and the operator.
  News news_;
};

}  // namespace quantcheck
