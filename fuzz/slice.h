// One turn of the fuzzer on one kernel, in a process of its own. Ending the process bounds its
// memory; what it learnt stays in the workdir.
#pragma once

#include <atomic>
#include <filesystem>
#include <functional>

#include "reports/summary.h"

namespace quantcheck {

struct SliceOrder {
  std::string kernel = "*";
  std::vector<std::string> plugins;
  std::string runner;
  std::string worker;
  std::string corpus;  // Seeds, and known findings unless `no_known`.
  bool no_known = false;
  std::string where = "true";
  // The conditions of every finding so far, and of those to step around.
  std::vector<std::string> seen;
  std::vector<std::string> hangs;
  std::vector<std::string> crashes;
  int64_t timeout_ms = 0;  // 0 for the default.
  int64_t seed = 1;
  int64_t cases = INT64_MAX;
  int64_t milliseconds = INT64_MAX;
  int64_t patience = 1;  // Failures outside `seen` that end the turn.
  // Without these three the fuzzer stands alone, and aborts on a failure as libFuzzer expects.
  std::string inputs;
  std::string pending;
  std::string progress;
  int64_t parent = 0;
};

// As `--name=value`, which libFuzzer leaves alone.
std::vector<std::string> arguments_of(const SliceOrder& order);
SliceOrder parse_order(std::span<char* const> arguments);  // Throws Error.

// Throws Error if it is not built.
std::filesystem::path fuzzer_program();

// A fault of the fuzzer's own, after which another turn may well do better.
class FuzzerDied : public Error {
 public:
  using Error::Error;
};

// Waits for the turn to end. `counts` are set even if it then throws Error.
void run_slice(const SliceOrder& order, const std::filesystem::path& artifacts,
               KernelSummary& counts,
               const std::function<bool(const KernelSummary& so_far)>& goes_on);

}  // namespace quantcheck
