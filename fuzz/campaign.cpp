#include "fuzz/campaign.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <mutex>

#include "generators/random.h"
#include "oracle/parallel.h"
#include "properties/catalog.h"

namespace quantcheck {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

// Long enough that reloading the stored inputs is a small part of it.
constexpr Duration kLongestTurn = std::chrono::minutes(2);
constexpr int64_t kMostCasesPerTurn = 200'000;
constexpr int64_t kMostPatience = 4096;
constexpr int kMostBarrenTurns = 12;
constexpr int kMostDeaths = 3;

// The built-in kernels are fuzzed in their build with coverage and sanitizers.
KernelInfo instrumented(const KernelInfo& kernel) {
  const fs::path twin = runtime_directory() / "builtin-fuzz.so";
  if (kernel.launch.plugin != runtime_directory() / "builtin.so" || !fs::exists(twin) ||
      !kernel.launch.runner.empty())
    return kernel;
  return Catalog({twin}).select({kernel.name}).front();
}

struct Front {
  Front(const KernelInfo& info, const KernelSummary& earlier, const Workdir& workdir,
        const CampaignOptions& options)
      : kernel(info),
        ledger(info, earlier, workdir, options),
        earlier_cases(earlier.cases),
        is_done(!info.unavailable.empty()) {}

  const KernelInfo kernel;
  std::mutex ledger_mutex;
  Ledger ledger;
  bool is_open = false;
  int64_t patience = 1;
  const int64_t earlier_cases;
  // The rest is under the campaign's mutex.
  bool is_done;
  int running = 0;
  int turns = 0;
  int barren_turns = 0;
  int deaths = 0;
  KernelSummary counts;  // Of this run.
  Clock::duration spent{};
};

class Campaign {
 public:
  Campaign(const std::vector<KernelInfo>& kernels, const Workdir& workdir,
           const CampaignOptions& options)
      : workdir_(workdir),
        options_(options),
        report_(workdir.read_report(options.style)),
        in_flight_(options.jobs) {
    report_.seed = options.seed;
    for (const KernelInfo& kernel : kernels) {
      fronts_.emplace_back(instrumented(kernel), report_.kernel(kernel.name), workdir, options);
      if (fronts_.back().is_done) report_.kernel(kernel.name).add({.skipped = kernel.unavailable});
    }
  }

  RunSummary run() {
    parallel_for(options_.jobs, options_.jobs, [&](size_t, size_t job) {
      while (const std::optional<Turn> turn = next_turn()) take(*turn, job);
    });
    require_cases();
    write_report();
    return report_;
  }

 private:
  struct Turn {
    Front* front;
    SliceOrder order;
  };

  bool is_stopped() const {
    return has_failed_ || (options_.interrupted != nullptr && *options_.interrupted);
  }

  // The kernel that has had the least time. However short the budget, each gets one turn.
  std::optional<Turn> next_turn() {
    const std::lock_guard lock(mutex_);
    const auto left =
        options_.time ? *options_.time - std::chrono::duration_cast<Duration>(Clock::now() - start_)
                      : Duration::max() / options_.jobs;
    Front* front = nullptr;
    int64_t unvisited = 0;
    int64_t open = 0;
    for (Front& other : fronts_) {
      // Two jobs on one kernel would make a count of cases depend on their timing.
      if (other.is_done || (options_.cases && other.running > 0)) continue;
      ++open;
      unvisited += other.turns == 0 ? 1 : 0;
      const auto rank = [](const Front& f) { return std::tuple(f.turns > 0, f.running, f.spent); };
      if (front == nullptr || rank(other) < rank(*front)) front = &other;
    }
    if (front == nullptr || is_stopped() || (left < Duration(200) && front->turns > 0))
      return std::nullopt;
    SliceOrder order = options_.order;
    order.kernel = front->kernel.name;
    order.plugins.clear();
    if (!front->kernel.launch.preload) order.plugins = options_.order.plugins;
    if (front->kernel.launch.plugin.filename() == "builtin-fuzz.so")
      order.plugins = {front->kernel.launch.plugin};
    // Another stream for each shard, each turn and each resumption.
    Random stream(Random(options_.seed, options_.shard).next(), front->earlier_cases);
    order.seed = static_cast<int64_t>(Random(stream.next(), front->turns).next() >> 1);
    if (options_.cases)
      order.cases = std::min(*options_.cases - front->counts.cases, kMostCasesPerTurn);
    if (options_.time || !options_.cases) {
      const int64_t sharers =
          ((unvisited > 0 ? unvisited : open) + options_.jobs - 1) / options_.jobs;
      const Duration least = unvisited > 0 ? Duration(1) : std::min(left, kLongestTurn / 6);
      order.milliseconds = std::clamp(left / sharers, least, kLongestTurn).count();
    }
    ++front->turns;
    ++front->running;
    return Turn{front, std::move(order)};
  }

  void announce(const Front& front, const std::vector<FindingSummary>& findings) const {
    for (const FindingSummary& finding : findings) options_.on_finding(front.kernel.name, finding);
  }

  void prepare(Front& front, SliceOrder& order, size_t job) {
    const std::lock_guard lock(front.ledger_mutex);
    const fs::path pending = workdir_.pending(front.kernel.name);
    if (!std::exchange(front.is_open, true)) {
      front.ledger.adopt_stored();
      announce(front, front.ledger.settle(pending, true));
    }
    front.ledger.rest();
    front.ledger.tell(order);
    order.patience = front.patience;
    order.inputs = workdir_.inputs(front.kernel.name);
    order.pending = pending / fmt::format("{:x}", order.seed);
    order.progress = workdir_.root() / "pending" / fmt::format("progress-{}", job);
    order.parent = getpid();
  }

  void take(Turn turn, size_t job) {
    Front& front = *turn.front;
    const Clock::time_point begin = Clock::now();
    KernelSummary counts;
    std::optional<std::string> error;
    try {
      prepare(front, turn.order, job);
      run_slice(turn.order, workdir_.root(), counts, [&](const KernelSummary& so_far) {
        show_progress(job, so_far);
        return !is_stopped();
      });
    } catch (const FuzzerDied& death) {
      const std::lock_guard lock(mutex_);
      report_.add({.errors = {death.what()}});
      front.is_done |= ++front.deaths >= kMostDeaths;
    } catch (const std::exception& failure) {
      error = failure.what();
    }
    const std::lock_guard ledger_lock(front.ledger_mutex);
    try {
      const bool had_failures = !turn.order.pending.empty() && fs::exists(turn.order.pending);
      const std::vector<FindingSummary> fresh = had_failures
                                                    ? front.ledger.settle(turn.order.pending, false)
                                                    : std::vector<FindingSummary>{};
      // Turns that end early for nothing new must not do so for ever.
      if (had_failures)
        front.patience = fresh.empty() ? std::min(4 * front.patience, kMostPatience) : 1;
      announce(front, fresh);
    } catch (const std::exception& failure) {
      error = error.value_or(failure.what());
    }
    front.ledger.rest();
    front.ledger.add_counts(counts);
    conclude(front, counts, Clock::now() - begin, job, error);
  }

  void conclude(Front& front, const KernelSummary& counts, Clock::duration spent, size_t job,
                const std::optional<std::string>& error) {
    const std::lock_guard lock(mutex_);
    --front.running;
    front.spent += spent;
    front.counts.add(counts);
    in_flight_[job] = 0;
    // A turn that ends on one of its first cases, again and again, is a kernel that keeps hanging.
    const bool is_barren = counts.cases < 20 && counts.seconds > 1 && front.patience > 1;
    front.barren_turns = is_barren ? front.barren_turns + 1 : 0;
    if (front.barren_turns >= kMostBarrenTurns)
      front.ledger.add_counts({.warnings = {"stopped early: the kernel keeps hanging"}});
    if (!counts.skipped.empty() && front.counts.cases > 0)
      front.ledger.add_counts({.warnings = {"stopped early: many cases in a row did not run"}});
    front.is_done |= !counts.skipped.empty() || front.barren_turns >= kMostBarrenTurns ||
                     front.counts.cases >= options_.cases.value_or(INT64_MAX);
    report_.kernel(front.kernel.name) = front.ledger.summary();
    if (error) fail(*error);
    write_report();
  }

  void fail(const std::string& error) {
    report_.add({.errors = {error}});
    has_failed_ = true;
  }

  void write_report() {
    try {
      workdir_.write_report(report_);
    } catch (const Error& error) {
      if (!has_failed_) fail(error.what());
    }
  }

  // What earlier runs tested does not make up for a run that tests nothing. A condition may well
  // not concern every kernel.
  void require_cases() {
    const bool has_condition = options_.order.where != "true";
    const auto has_tested = [&](const Front& front) {
      return front.counts.outputs > 0 ||
             (front.counts.cases > 0 &&
              (has_condition || !report_.kernel(front.kernel.name).findings.empty()));
    };
    const bool is_excused =
        is_stopped() || (has_condition && std::ranges::any_of(fronts_, has_tested));
    for (const Front& front : fronts_) {
      if (!front.kernel.unavailable.empty() || has_tested(front)) continue;
      KernelSummary& kernel = report_.kernel(front.kernel.name);
      kernel.skipped = is_stopped() ? "the campaign ended before its turn"
                                    : why_nothing_ran(front.counts, has_condition);
      kernel.cases = front.earlier_cases;
      if (!is_excused && kernel.findings.empty())
        report_.add({.errors = {fmt::format("the campaign ran no case on {}: {}", kernel.name,
                                            kernel.skipped)}});
    }
  }

  void show_progress(size_t job, const KernelSummary& so_far) {
    const std::lock_guard lock(mutex_);
    in_flight_[job] = so_far.cases;
    int64_t cases = 0;
    size_t findings = 0;
    for (const int64_t count : in_flight_) cases += count;
    for (const Front& front : fronts_) cases += front.counts.cases;
    for (const KernelSummary& kernel : report_.kernels) findings += kernel.findings.size();
    const double seconds = std::chrono::duration<double>(Clock::now() - start_).count();
    const auto whole = static_cast<int64_t>(seconds);
    options_.on_progress(fmt::format("{}:{:02}:{:02}, {} cases ({:.0f}/s), {} findings; now {}",
                                     whole / 3600, whole / 60 % 60, whole % 60, cases,
                                     static_cast<double>(cases) / seconds, findings, so_far.name));
  }

  const Workdir& workdir_;
  const CampaignOptions& options_;
  const Clock::time_point start_ = Clock::now();
  std::mutex mutex_;
  RunSummary report_;
  std::deque<Front> fronts_;
  std::vector<int64_t> in_flight_;
  std::atomic<bool> has_failed_ = false;
};

}  // namespace

RunSummary run_campaign(const std::vector<KernelInfo>& kernels, const Workdir& workdir,
                        const CampaignOptions& options) {
  return Campaign(kernels, workdir, options).run();
}

}  // namespace quantcheck
