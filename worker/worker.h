// One kernel in a process of its own. Kernels never run in the process that judges them.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "oracle/conditions/features.h"
#include "oracle/contract.h"
#include "oracle/judge.h"
#include "worker/connection.h"
#include "worker/encoding.h"
#include "worker/stack.h"

namespace quantcheck {

struct KernelInfo : KernelIdentity {
  std::string unavailable;  // Why it cannot run here; empty if it can.
  Contract contract;
  Launch launch;
  int32_t index = 0;       // In its plugin.
  bool has_select = true;  // Otherwise its paths are the operators.
  bool has_prepare = true;
  // Under --against, the kernel whose outputs this one must equal. It may be unavailable.
  std::shared_ptr<const KernelInfo> baseline;
};

// Throws Error if the plugin does not load or declares nonsense.
std::vector<KernelInfo> list_plugin_kernels(const Launch& launch);

struct Stop : wire_stop {
  std::string text;  // The kernel's last error.
  std::string printed;
  Stacks stacks;
  Duration timeout{};
  uint32_t unguarded = 0;        // In that run.
  bool has_runner = false;       // The kernel may then have run under an emulator.
  bool restarts_slowly = false;  // It has cost the process, and a new one takes seconds.
};

struct RunOutput {
  std::vector<std::string> outputs;  // The bytes of each call, for one placement after another.
  std::optional<Stop> stop;
  std::optional<Stop> clobber;  // The first register that a call left changed.
  std::optional<Stop> leak;     // With WIRE_MEASURES_LEAK.
  std::string printed;          // In the last placement.
  bool is_parallel = false;     // The kernel really used other threads.
  bool uses_heap = false;       // It took a block that the worker fills.
  bool checks_registers = false;
};

// What a kernel built with -fsanitize=fuzzer-no-link has done; empty for any other.
struct Trace {
  bool is_instrumented = false;
  std::vector<wire_edge> edges;
  std::vector<wire_comparison> comparisons;  // The nearest miss at each site.
};

// A kernel may wake each thread for each plane of each group of each image, on far fewer cores.
double most_thread_wakeups(const Case& test);

// How long a call may take before it counts as hung. A brief wait proves no hang: it is for
// variations of one that a full wait has shown.
enum class Wait : uint8_t { full, brief };

struct RunOptions {
  int32_t placements = 1;
  wire_schedule schedule = WIRE_FREE;
  uint32_t unguarded = 0;  // As in wire_run.
  Wait wait = Wait::full;
  std::optional<std::chrono::steady_clock::time_point> deadline;  // No call starts after it.
  int32_t options = 0;  // These three are as in wire_run too.
  int32_t first_placement = 0;
  wire_stop damage{};
};

class Worker {
 public:
  // Without a timeout, each call gets a generous one that grows with the case.
  Worker(KernelInfo kernel, std::optional<Duration> timeout,
         const std::atomic<bool>* interrupted = nullptr);

  const KernelInfo& kernel() const { return kernel_; }
  const Contract& contract() const { return kernel_.contract; }
  void assume(const Contract& contract) { kernel_.contract = contract; }

  Duration timeout_for(const Case& test, Wait wait = Wait::full) const;
  Duration longest_call() const { return longest_call_; }
  int64_t select_hangs() const { return select_hangs_; }
  // A new process takes far longer than usual, as when the kernel compiles itself in its first
  // call.
  bool starts_slowly() const;
  bool has_hung() const { return has_hung_; }
  // Whether something else, such as the system's out-of-memory killer, has killed its process.
  bool was_killed() const { return was_killed_; }

  // The path for the case's last call, which needs no data; nothing if it is declined, or outside
  // the domain. If select() itself dies, the path is empty, and running the case reports that.
  std::optional<std::string> select(const Case& test);
  // Runs tasks that use select() alone, and sends their questions together: a message costs more
  // than most answers do. Returns the seconds that each task took.
  std::vector<double> select_together(size_t count, const std::function<void(size_t)>& task);

  RunOutput run(const Case& test, const RunOptions& options = {});
  // Has an operator alive for each case, as c/runs.c says. Each case has one call. The outputs are
  // those of every case, and then again those of every case but the first.
  RunOutput interleave(std::span<const Case* const> tests, const RunOptions& options);
  // Repeats the first call for about as long as the budget. Its output is the last one's.
  RunOutput time(const Case& test, Duration budget, bool is_cold, wire_times& times);

  // That of kernel().baseline; null if there is none to run.
  Worker* baseline() { return baseline_.get(); }

  // Since it was last taken. The first use switches on the recording of comparisons.
  Trace take_trace();

  // Deaths that no run has reported: in select(), or between requests. One for each place.
  std::vector<Stop> take_deaths_outside_runs() { return std::exchange(stray_deaths_, {}); }

  // Changes whenever the kernel's process ends.
  int64_t process_number() const { return process_number_; }
  // The next request goes to a process that has run nothing.
  void refresh();

  // Closed buffers have upset the kernel this often, by no fault of its own: see overlap.h.
  int aborted_overlaps = 0;

 private:
  struct Question {
    const Case& test;
    bool is_answered = false;
    std::optional<std::string> path;
  };

  void answer(std::span<Question* const> questions);
  Duration timeout_for_all(std::span<const Case* const> tests, Wait wait) const;
  MessageReader ask(wire_request type, std::span<const Case* const> tests, Wait wait,
                    Duration budget, const std::function<void(MessageWriter&)>& add_options);
  RunOutput run_once(std::span<const Case* const> tests, const RunOptions& options);
  void read_usage(MessageReader& reply, RunOutput& execution);
  void time_start(const Case& test, const RunOutput& execution);
  RunOutput read_execution(MessageReader& reply, Duration timeout);
  Stop read_stop(MessageReader& reply);
  void note_new_process();
  void note_stray(Stop stop);
  MessageReader exchange(Duration patience = kTimeToLoad);

  KernelInfo kernel_;
  std::optional<Duration> timeout_;
  Connection connection_;
  std::unique_ptr<Worker> baseline_;
  MessageWriter request_;
  bool used_ = false;
  bool was_killed_ = false;
  bool has_hung_ = false;
  int64_t process_number_ = 0;
  int64_t first_megabytes_ = -1;
  Duration longest_call_{0};
  // A process has started once it has answered its first run.
  bool has_started_ = false;
  std::chrono::steady_clock::duration time_starting_{};
  int slow_starts_ = 0;  // In a row.
  int64_t select_hangs_ = 0;
  bool has_died_in_select_ = false;
  std::vector<Question*> waiting_;
  std::vector<Stop> stray_deaths_;
};

}  // namespace quantcheck
