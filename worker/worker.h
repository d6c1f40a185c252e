// A Worker runs one kernel in another process, so that a crash or a hang is an answer like any
// other. No kernel ever runs in the process that judges it.
//
// Each method sends one request and waits for the reply. When the kernel's process has died, may be
// damaged, or has grown too large, the next request gets a new process. A Worker is for one thread.
#pragma once

#include <chrono>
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
  std::string unavailable;  // Why the kernel cannot run here, or empty if it can.
  Contract contract;
  Launch launch;
  int32_t index = 0;       // The kernel's position in its plugin.
  bool has_select = true;  // Without select(), a case's path is its operator's name.
  bool has_prepare = true;
  // With --against, this is the kernel whose outputs this one must equal. It may be unavailable.
  std::shared_ptr<const KernelInfo> baseline;
};

// Throws Error if the plugin does not load or declares an invalid kernel.
std::vector<KernelInfo> list_plugin_kernels(const Launch& launch);

// Why a run ended early, or what else the worker noticed about it.
struct Stop : wire_stop {
  std::string text;  // The kernel's last error.
  std::string printed;
  Stacks stacks;
  Duration timeout{};
  uint32_t unguarded = 0;        // The overruns that the run allowed.
  bool has_runner = false;       // A runner may be an emulator.
  bool restarts_slowly = false;  // The process is gone, and a new one takes seconds.
};

// What the worker sends back from one run. Nothing has judged it yet.
struct RunOutput {
  std::vector<std::string> outputs;  // The bytes of each call, for one placement after another.
  std::optional<Stop> stop;
  std::optional<Stop> clobber;  // The first register that a call left changed.
  std::optional<Stop> leak;     // Only a run with WIRE_MEASURES_LEAK reports one.
  std::string printed;          // What the kernel printed in the last placement.
  bool is_parallel = false;     // The kernel really used other threads.
  bool uses_heap = false;       // The kernel allocated a block that the worker fills.
  bool checks_registers = false;

  // A kernel that declines or refuses a case, or that runs out of time to start it, has not failed.
  bool has_failed() const { return stop && stop->reason > WIRE_CUT_SHORT; }
  bool has_overrun() const { return stop && wire_is_bad_access(stop->reason) != 0; }
};

// What a kernel built with -fsanitize=fuzzer-no-link has done. It is empty for other kernels.
struct Trace {
  bool is_instrumented = false;
  std::vector<wire_edge> edges;
  std::vector<wire_comparison> comparisons;  // Each site has one.
};

// A kernel may wake each thread for each plane of each group of each image, on far fewer cores.
double most_thread_wakeups(const Case& test);

// How long a call may take before it counts as hung. A brief wait proves no hang. It is for
// variations of a case that has hung for the full wait.
enum class Wait : uint8_t { full, brief };

// The fields that have the same name in wire_run are described there.
struct RunOptions {
  int32_t placements = 1;
  wire_schedule schedule = WIRE_FREE;
  uint32_t unguarded = 0;
  Wait wait = Wait::full;
  std::optional<std::chrono::steady_clock::time_point> deadline;  // No call starts after it.
  int32_t options = 0;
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
  // True if a new process takes far longer than usual, as when the kernel compiles itself in its
  // first call.
  bool starts_slowly() const;
  bool has_hung() const { return has_hung_; }
  // Whether something else, such as the system's out-of-memory killer, has killed a process.
  bool was_killed() const { return was_killed_; }

  // Returns the path of the case's last call, or nothing if the kernel declines the case or its
  // domain excludes it. The case needs no data. If select() itself dies, the path is empty.
  std::optional<std::string> select(const Case& test);
  std::optional<std::string> select_in_any_domain(const Case& test);

  RunOutput run(const Case& test, const RunOptions& options = {});
  // Keeps an operator alive for each case at once, as c/runs.c describes. Each case has one call.
  // The outputs are those of every case, and then again those of every case but the first. With
  // WIRE_ONE_STATE, one operator runs each case once instead.
  RunOutput interleave(std::span<const Case* const> tests, const RunOptions& options);
  // Repeats the first call for about as long as the budget. The output is that of the last repeat.
  RunOutput time(const Case& test, Duration budget, bool is_cold, wire_times& times);

  // Returns the worker of kernel().baseline, or null if there is none to run.
  Worker* baseline() { return baseline_.get(); }

  // Returns what the kernel has done since the last call. The first call switches on the recording
  // of comparisons.
  Trace take_trace();

  // Returns the deaths in select() and between requests, one for each place in the code.
  std::vector<Stop> take_deaths_outside_runs() { return std::exchange(deaths_outside_runs_, {}); }

  // This number changes whenever the kernel's process ends.
  int64_t process_number() const { return process_number_; }
  // After this, the next request goes to a process that has run nothing.
  void refresh();

  // How many runs in a row the closed buffers of c/overlap.h have ended. That is no bug.
  int aborted_overlaps = 0;

 private:
  Duration timeout_for_all(std::span<const Case* const> tests, Wait wait) const;
  // `options` is the struct that this type of request starts with, if it has one.
  MessageReader ask(wire_request type, std::span<const Case* const> tests, Wait wait,
                    Duration budget, const auto&... options);
  RunOutput run_once(std::span<const Case* const> tests, const RunOptions& options);
  void read_usage(MessageReader& reply, RunOutput& ran);
  void time_start(const Case& test, const RunOutput& ran);
  RunOutput read_run(MessageReader& reply, Duration timeout);
  Stop read_stop(MessageReader& reply);
  void note_new_process();
  void note_death(Stop stop);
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
  int slow_starts_ = 0;  // How many processes in a row have started slowly.
  int64_t select_hangs_ = 0;
  std::vector<Stop> deaths_outside_runs_;
};

}  // namespace quantcheck
