#include "worker/worker.h"

#include <fmt/format.h>
#include <quantcheck/kernel.h>

#include <algorithm>
#include <bit>
#include <csignal>

#include "worker/sanitizers.h"

namespace quantcheck {
namespace {

// JIT caches grow with every new shape, so a process that has grown by this much is replaced.
constexpr int32_t kGrowthMegabytes = 128;
// The full wait allows for a first call that compiles its kernel on a slow machine.
constexpr Duration kFullWait{30'000};
constexpr Duration kBriefWait{100};
// A user's --timeout applies as it is to cases of up to this many multiply-adds or values.
constexpr double kOrdinaryWork = 3e6;
// A new process takes milliseconds, unless the kernel compiles itself as it starts.
constexpr Duration kSlowStart{300};

bool is_kill(const Stop& stop) { return stop.reason == WIRE_SIGNALLED && stop.code == SIGKILL; }

void begin(MessageWriter& request, wire_request type, int32_t index, Duration timeout) {
  request.clear();
  request.word(type);
  request.word(index);
  request.word(std::min<int64_t>(timeout.count(), INT32_MAX));
}

wire_slack slack_of(const Contract& contract) {
  return std::bit_cast<wire_slack>(std::array{contract.overread, contract.underread});
}

// The result points into `encodings`.
qc_formats take_formats(MessageReader& reply, std::string& encodings) {
  const auto mask = [&] { return static_cast<uint32_t>(reply.word()); };
  return {mask(),       mask(),       mask(),
          mask(),       mask(),       mask(),
          reply.word(), reply.word(), (encodings = reply.text()).c_str(),
          mask(),       reply.word(), mask()};
}

KernelInfo take_kernel(MessageReader& reply, const Launch& launch, const wire_room& room) {
  KernelInfo kernel;
  std::string domain;
  std::string accuracy;
  std::string encodings;
  for (std::string* text :
       {&kernel.name, &kernel.version, &kernel.isa, &kernel.unavailable, &domain, &accuracy})
    *text = reply.text();
  kernel.has_select = reply.word() != 0;
  kernel.has_prepare = reply.word() != 0;
  try {
    kernel.contract = contract_of({.struct_size = sizeof(qc_kernel),
                                   .rounding = reply.word(),
                                   .saturation = reply.word(),
                                   .flags = static_cast<uint32_t>(reply.word()),
                                   .overread_bytes = reply.word(),
                                   .alignment = reply.word(),
                                   .domain = domain.c_str(),
                                   .overread = reply.raw<qc_slack>(),
                                   .underread = reply.raw<qc_slack>(),
                                   .formats = take_formats(reply, encodings),
                                   .accuracy = accuracy.c_str()});
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}: {}", launch.plugin.string(), kernel.name, error.what()));
  }
  kernel.contract.room = {
      room.bytes, room.tensors,
      room.bytes_per_buffer + WIRE_ALIGNMENTS_PER_BUFFER * std::max(kernel.contract.alignment, 4)};
  kernel.launch = launch;
  return kernel;
}

// A kernel usually prints the same in each placement, so only the last placement's text is kept,
// unless that would lose a sanitizer's report.
std::string_view take_printed(MessageReader& reply) {
  const std::string_view all = reply.bytes();
  const size_t of_last_placement = std::min<size_t>(reply.word(), all.size());
  return find_sanitizer_report(all) ? all : all.substr(all.size() - of_last_placement);
}

// Throws Error if the plugin cannot be loaded or the system is short of something, since such a
// stop is no bug of the kernel.
Stop take_stop(MessageReader& reply, const Launch& launch) {
  Stop stop{reply.raw<wire_stop>(), {}};
  // The runner of the Python worker is its interpreter.
  stop.has_runner = !launch.runner.empty() && launch.worker.extension() != ".py";
  stop.text = reply.text();
  stop.printed = take_printed(reply);
  for (int32_t left = reply.word(); left > 0; --left) {
    auto frame = reply.raw<wire_frame>();
    if (launch.is_firmware) {
      std::error_code code;
      launch.plugin.string().copy(frame.file, sizeof frame.file - 1);
      frame.file_size = static_cast<int64_t>(std::filesystem::file_size(launch.plugin, code));
    }
    Stacks& stacks = stop.stacks;
    (frame.stack == WIRE_ALLOCATED_AT ? stacks.allocated
     : frame.stack == WIRE_FREED_AT   ? stacks.freed
                                      : stacks.stopped)
        .add(frame);
  }
  const auto said = [&] {
    constexpr size_t kMost = 1024;
    return !stop.text.empty()
               ? stop.text
               : one_line(stop.printed.substr(std::max(stop.printed.size(), kMost) - kMost));
  };
  if (stop.reason == WIRE_WORKER_ERROR)
    throw Error(fmt::format("{}: {}", launch.plugin.string(), said()));
  const bool has_given_up = stop.reason >= WIRE_KERNEL_ERROR && stop.reason <= WIRE_TIMED_OUT;
  if (has_given_up && stop.shortage != WIRE_NO_SHORTAGE) {
    throw Error(
        fmt::format("{}: the system {}, so the kernel cannot be judged; check `ulimit -a`. {}",
                    launch.plugin.string(),
                    stop.shortage == WIRE_NO_MEMORY ? "ran out of memory"
                                                    : "could not start a thread or process",
                    said()));
  }
  if (stop.step == WIRE_LOADING) {
    throw Error(
        fmt::format("{}: crashed or hung while it was loaded. {}", launch.plugin.string(), said()));
  }
  return stop;
}

}  // namespace

std::vector<KernelInfo> list_plugin_kernels(const Launch& launch) {
  Connection connection(launch);
  MessageWriter request;
  begin(request, WIRE_LIST, 0, {});
  MessageReader reply = connection.exchange(request);
  if (reply.word() != WIRE_DONE) {
    if (const auto sanitized = sanitized_launch(launch)) return list_plugin_kernels(*sanitized);
    take_stop(reply, launch);
  }
  const auto room = reply.raw<wire_room>();
  std::vector<KernelInfo> kernels(reply.word());
  for (int32_t index = 0; KernelInfo & kernel : kernels) {
    kernel = take_kernel(reply, launch, room);
    kernel.index = index++;
  }
  return kernels;
}

double most_thread_wakeups(const Case& test) {
  int64_t parts = 1;
  if (!test.windows.empty()) {
    const Geometry g = geometry_of(test);
    parts = g.batch * g.groups * (g.rank == 3 ? g.output_size(0) : 1);
  }
  return static_cast<double>(parts * (test.threads - 1));
}

Worker::Worker(KernelInfo kernel, std::optional<Duration> timeout,
               const std::atomic<bool>* interrupted)
    : kernel_(std::move(kernel)), timeout_(timeout), connection_(kernel_.launch, interrupted) {
  if (kernel_.baseline && kernel_.baseline->unavailable.empty())
    baseline_ = std::make_unique<Worker>(*kernel_.baseline, timeout, interrupted);
}

Duration Worker::timeout_for(const Case& test, Wait wait) const {
  // This allows a second for 5 million multiply-adds or values, or for 20,000 thread wakeups.
  const Duration for_size(
      static_cast<int64_t>(work_of(test) / 5000 + most_thread_wakeups(test) / 20));
  Duration full = timeout_.value_or(kFullWait) + 6 * for_size;
  if (timeout_) {
    const double in_proportion = std::max(work_of(test) / kOrdinaryWork, 1.0);
    full = std::chrono::duration_cast<Duration>(
        std::min<std::chrono::duration<double, std::milli>>(full, *timeout_ * in_proportion));
  }
  return wait == Wait::full ? full : std::min(full, kBriefWait + for_size + 3 * longest_call_);
}

Duration Worker::timeout_for_all(std::span<const Case* const> tests, Wait wait) const {
  Duration longest{};
  for (const Case* test : tests) longest = std::max(longest, timeout_for(*test, wait));
  return longest;
}

MessageReader Worker::ask(wire_request type, std::span<const Case* const> tests, Wait wait,
                          Duration budget, const auto&... options) {
  used_ = true;
  const Duration timeout = timeout_for_all(tests, wait);
  begin(request_, type, kernel_.index, timeout);
  (request_.raw(options), ...);
  // The timeout is for each select(), prepare(), run() and release().
  int64_t steps = 0;
  for (const Case* test : tests) {
    encode_problem(*test, type != WIRE_SELECT, request_);
    const int64_t calls = 1 + std::ssize(test->earlier_calls);
    steps += type == WIRE_SELECT ? calls : (WIRE_PLACEMENTS + 1) * (calls + 2);
  }
  return exchange(kTimeToLoad + budget + steps * timeout);
}

MessageReader Worker::exchange(Duration patience) {
  const auto begun = std::chrono::steady_clock::now();
  const MessageReader reply = connection_.exchange(request_, patience);
  if (!has_started_) time_starting_ += std::chrono::steady_clock::now() - begun;
  if (const int number = connection_.take_idle_signal()) {
    note_death({{.reason = WIRE_SIGNALLED, .code = number, .step = WIRE_IDLE}});
    note_new_process();
    used_ = true;
  }
  return reply;
}

void Worker::note_new_process() {
  used_ = false;
  has_started_ = false;
  first_megabytes_ = -1;
  ++process_number_;
}

// The first start also reads the plugin from the disk, so one slow start says little.
bool Worker::starts_slowly() const { return slow_starts_ >= 2; }

// This is called after a process's first run.
void Worker::time_start(const Case& test, const RunOutput& ran) {
  const auto time = std::exchange(time_starting_, {});
  const bool is_slow_by_itself =
      work_of(test) > kOrdinaryWork ||
      (ran.stop && (ran.stop->reason == WIRE_TIMED_OUT || ran.stop->reason == WIRE_OUT_OF_MEMORY));
  if (!is_slow_by_itself) slow_starts_ = time > kSlowStart ? slow_starts_ + 1 : 0;
}

Stop Worker::read_stop(MessageReader& reply) {
  Stop stop = take_stop(reply, kernel_.launch);
  has_hung_ |= stop.reason == WIRE_TIMED_OUT;
  if (stop.reason == WIRE_TIMED_OUT && stop.step == WIRE_SELECTING) ++select_hangs_;
  // A kernel that wrote out of bounds may have damaged more than was seen. A tensor lies between
  // guards, so after an overrun of a tensor the risk is too small to justify a slow start.
  const bool is_damaged =
      wire_is_bad_access(stop.reason) != 0 && (stop.buffer == WIRE_HEAP_BLOCK || !starts_slowly());
  if (stop.has_died != 0) {
    note_new_process();
  } else if (is_damaged) {
    const size_t before = deaths_outside_runs_.size();
    refresh();
    deaths_outside_runs_.resize(before);
  }
  stop.restarts_slowly = starts_slowly() && !used_;
  return stop;
}

void Worker::note_death(Stop stop) {
  was_killed_ |= is_kill(stop);
  if (is_kill(stop)) return;
  const auto is_alike = [&](const Stop& other) {
    return other.reason == stop.reason &&
           other.stacks.stopped.place() == stop.stacks.stopped.place();
  };
  if (std::ranges::none_of(deaths_outside_runs_, is_alike))
    deaths_outside_runs_.push_back(std::move(stop));
}

std::optional<std::string> Worker::select(const Case& test) {
  return find_domain_breach(contract(), test) ? std::nullopt : select_in_any_domain(test);
}

std::optional<std::string> Worker::select_in_any_domain(const Case& test) {
  if (!kernel_.has_select) return std::string(name_of(test.op));
  const Wait wait = select_hangs_ > 0 ? Wait::brief : Wait::full;
  MessageReader reply = ask(WIRE_SELECT, std::array{&test}, wait, {});
  const int32_t tag = reply.word();
  if (tag != WIRE_STOPPED) return tag == WIRE_PATH ? std::optional(reply.text()) : std::nullopt;
  Stop stop = read_stop(reply);
  stop.timeout = timeout_for(test, wait);
  if (stop.reason != WIRE_TIMED_OUT || wait == Wait::full) note_death(std::move(stop));
  return "";
}

RunOutput Worker::read_run(MessageReader& reply, Duration timeout) {
  RunOutput ran;
  for (int32_t tag = reply.word(); tag != WIRE_DONE; tag = reply.word()) {
    if (tag == WIRE_OUTPUT) {
      ran.outputs.emplace_back(reply.bytes());
      continue;
    }
    Stop stop = read_stop(reply);
    if (stop.reason == WIRE_CLOBBERED || stop.reason == WIRE_LEAKED) {
      (stop.reason == WIRE_LEAKED ? ran.leak : ran.clobber) = std::move(stop);
      continue;
    }
    stop.timeout = timeout;
    ran.printed = stop.printed;
    ran.stop = std::move(stop);
    break;
  }
  return ran;
}

RunOutput Worker::run(const Case& test, const RunOptions& options) {
  return interleave(std::array{&test}, options);
}

// SIGKILL usually comes from outside. It counts against the kernel only if it comes again.
RunOutput Worker::interleave(std::span<const Case* const> tests, const RunOptions& options) {
  RunOutput ran = run_once(tests, options);
  if (!ran.stop || !is_kill(*ran.stop)) return ran;
  ran = run_once(tests, options);
  was_killed_ |= !ran.stop || !is_kill(*ran.stop);
  return ran;
}

RunOutput Worker::run_once(std::span<const Case* const> tests, const RunOptions& options) {
  using std::chrono::duration_cast;
  Duration left(INT32_MAX);
  if (options.deadline)
    left = std::clamp(duration_cast<Duration>(*options.deadline - std::chrono::steady_clock::now()),
                      Duration(-1), left);
  // A kernel that starts slowly keeps its process after an overrun. That needs the handler of page
  // faults, which overlapping threads and single steps use for themselves.
  const bool survives = starts_slowly() && options.schedule == WIRE_FREE &&
                        (options.options & WIRE_STEPS_TO_DAMAGE) == 0;
  const wire_run asked{.slack = slack_of(contract()),
                       .first_placement = options.first_placement,
                       .placements = options.placements,
                       .operators = static_cast<int32_t>(tests.size()),
                       .schedule = options.schedule,
                       .unguarded = static_cast<int32_t>(options.unguarded),
                       .options = options.options | (survives ? WIRE_SURVIVES_OVERRUNS : 0),
                       .time_left_ms = static_cast<int32_t>(left.count()),
                       .damage = options.damage};
  MessageReader reply = ask(WIRE_RUN, tests, options.wait, {}, asked);
  const bool is_first = !std::exchange(has_started_, true);
  RunOutput ran = read_run(reply, timeout_for_all(tests, options.wait));
  if (is_first) time_start(*tests.front(), ran);
  if (!ran.stop) read_usage(reply, ran);
  // A sanitizer that lets the kernel go on reports each place only once, so the process is
  // replaced.
  if (!ran.has_failed() && find_sanitizer_report(ran.printed)) {
    const auto last_call = static_cast<int32_t>(tests.front()->earlier_calls.size());
    ran.stop = {{.reason = WIRE_SIGNALLED, .step = WIRE_RUNNING, .call = last_call}};
    ran.stop->printed = ran.printed;
    refresh();
  }
  if (ran.stop) ran.stop->unguarded = options.unguarded;
  return ran;
}

void Worker::read_usage(MessageReader& reply, RunOutput& ran) {
  const auto usage = reply.raw<wire_usage>();
  ran.printed = take_printed(reply);
  ran.is_parallel = usage.is_parallel != 0;
  ran.uses_heap = usage.uses_heap != 0;
  ran.checks_registers = usage.checks_registers != 0;
  longest_call_ =
      std::max(longest_call_,
               std::chrono::duration_cast<Duration>(std::chrono::nanoseconds(usage.longest_ns)));
  if (first_megabytes_ < 0) first_megabytes_ = usage.megabytes;
  if (usage.megabytes > first_megabytes_ + kGrowthMegabytes || usage.is_worn != 0) refresh();
}

RunOutput Worker::time(const Case& test, Duration budget, bool is_cold, wire_times& times) {
  const auto milliseconds = static_cast<int32_t>(std::min<int64_t>(budget.count(), INT32_MAX / 2));
  const wire_timing asked{slack_of(contract()), milliseconds, is_cold ? 1 : 0};
  MessageReader reply = ask(WIRE_TIME, std::array{&test}, Wait::full, budget, asked);
  RunOutput ran = read_run(reply, timeout_for(test));
  if (!ran.stop) times = reply.raw<wire_times>();
  return ran;
}

Trace Worker::take_trace() {
  begin(request_, WIRE_TRACE, kernel_.index, {});
  MessageReader reply = exchange();
  if (reply.word() != WIRE_DONE) {
    note_death(read_stop(reply));
    return {};
  }
  Trace trace{reply.word() != 0};
  for (int32_t left = reply.word(); left > 0; --left) trace.edges.push_back(reply.raw<wire_edge>());
  for (int32_t left = reply.word(); left > 0; --left)
    trace.comparisons.push_back(reply.raw<wire_comparison>());
  return trace;
}

void Worker::refresh() {
  if (baseline_) baseline_->refresh();
  if (!used_) return;
  begin(request_, WIRE_RESTART, 0, {});
  exchange();
  note_new_process();
}

}  // namespace quantcheck
