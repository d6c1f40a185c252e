// One kernel in a process of its own. Kernels never run in the process that judges them.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "corpus/features.h"
#include "oracle/contract.h"
#include "oracle/judge.h"
#include "properties/connection.h"
#include "properties/worker/wire.h"

namespace quantcheck {

struct KernelInfo : KernelIdentity {
  std::string unavailable;  // Why it cannot run here; empty if it can.
  Contract contract;
  Launch launch;
  int32_t index = 0;  // In its plugin.
};

// Throws Error if the plugin does not load or declares nonsense.
std::vector<KernelInfo> list_plugin_kernels(const Launch& launch);

struct Stop : wire_stop {
  std::string text;  // The kernel's last error, or its last words.
};

struct Execution {
  std::vector<std::string> outputs;  // The bytes of each call, for one placement after another.
  std::optional<Stop> stop;
  bool is_parallel = false;  // The kernel really used other threads.
};

// What a kernel built with -fsanitize=fuzzer-no-link has done; empty for any other.
struct Trace {
  bool is_instrumented = false;
  std::vector<wire_edge> edges;
  std::vector<wire_comparison> comparisons;  // The nearest miss at each site.
};

// A kernel may wake each thread for each plane of each group of each image, on far fewer cores.
double most_wakings(const Case& test);

class Worker {
 public:
  // Without a timeout, each call gets a generous one that grows with the case.
  Worker(KernelInfo kernel, std::optional<Duration> timeout);

  const KernelInfo& kernel() const { return kernel_; }
  const Contract& contract() const { return kernel_.contract; }
  void assume(const Contract& contract) { kernel_.contract = contract; }

  std::optional<Duration> timeout() const { return timeout_; }
  Duration timeout_for(const Case& test) const;
  int64_t hangs() const { return hangs_; }
  int64_t select_hangs() const { return select_hangs_; }

  // The path for the case's last call, which needs no data. If select() itself dies, the path is
  // empty, and running the case reports that death.
  std::optional<std::string> select(const Case& test);

  Execution run(const Case& test, int placements);
  // The last call's output with its threads made to overlap. Nothing if they did not, or if the
  // kernel failed: that may be the fault of the closed buffers, as when it hands one to a driver.
  std::optional<std::string> run_overlapping(const Case& test);
  bool has_stopped_in_overlap() const { return has_stopped_in_overlap_; }
  // All that run() has spent in the kernel's prepare(), run() and release().
  std::chrono::nanoseconds time_inside() const { return time_inside_; }

  // Repeats the first call for about as long as the budget. Nothing if the kernel fails.
  std::optional<wire_times> time(const Case& test, Duration budget);

  // Since it was last taken. The first use switches on the recording of comparisons.
  Trace take_trace();

  // The next request goes to a process that has run nothing.
  void refresh();
  // Gives its processes and their memory back, until the next request.
  void rest();

 private:
  friend class ScopedTimeout;

  MessageWriter begin_request(wire_request type, const Case& test);
  Execution execute(wire_request type, const Case& test, int placements);
  MessageReader exchange(MessageWriter& request, const Case& test, Duration budget = {});
  Stop read_stop(MessageReader& reply);

  KernelInfo kernel_;
  std::optional<Duration> timeout_;
  Connection connection_;
  bool used_ = false;
  int64_t first_megabytes_ = -1;
  std::chrono::nanoseconds time_inside_{0};
  int64_t hangs_ = 0;
  int64_t select_hangs_ = 0;
  int failed_overlaps_ = 0;  // In a row.
  int hung_overlaps_ = 0;
  bool has_stopped_in_overlap_ = false;
};

// Gives a worker another timeout for a while.
class ScopedTimeout {
 public:
  ScopedTimeout(Worker& worker, std::optional<Duration> timeout)
      : worker_(worker), usual_(std::exchange(worker.timeout_, timeout)) {}
  ScopedTimeout(const ScopedTimeout&) = delete;
  ScopedTimeout& operator=(const ScopedTimeout&) = delete;
  ~ScopedTimeout() { worker_.timeout_ = usual_; }

 private:
  Worker& worker_;
  std::optional<Duration> usual_;
};

// An output's bytes as values, channels last.
Values decode_output(const Case& test, const Shape& shape, std::string_view bytes);

}  // namespace quantcheck
