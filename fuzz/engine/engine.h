// What libFuzzer's three entry points do.
#pragma once

#include <map>

#include "fuzz/engine/fuzzed_kernel.h"
#include "fuzz/engine/input_store.h"

namespace quantcheck {

class Engine {
 public:
  Engine(SliceOrder order, std::span<uint8_t, kFeedbackCounters> counters);

  // Each is empty if it has no case to offer.
  std::string mutate(std::string_view input, uint64_t seed);
  std::string cross(std::string_view input, std::string_view donor, uint64_t seed);

  // False for an input that libFuzzer is not to keep. In a campaign, ends the process when its
  // turn is over.
  bool run(std::string_view input);

 private:
  using Clock = std::chrono::steady_clock;

  bool is_in_campaign() const { return !order_.pending.empty(); }
  FuzzedKernel& kernel_named(const std::string& name);
  void hand_over(const FuzzedKernel::Run& run, const KernelInfo& kernel);
  void watch_the_turn();
  void write_progress(const std::string& skipped = "");

  SliceOrder order_;
  std::vector<KnownFinding> known_;
  std::deque<FuzzedKernel> kernels_;
  Feedback feedback_;
  InputStore store_;
  bool is_replaying_ = false;
  KernelOutcome replayed_;
  std::map<std::string, int64_t> failures_;  // By what they look like.
  int64_t unseen_failures_ = 0;
  int64_t idle_ = 0;
  Clock::time_point start_ = Clock::now();
  Clock::time_point written_ = start_;
};

}  // namespace quantcheck
