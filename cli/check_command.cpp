#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <mutex>

#include "cli/commands.h"
#include "properties/catalog.h"
#include "properties/search.h"

namespace quantcheck {
namespace {

std::atomic<bool> interrupted = false;

// The first signal ends the search with a report, and a second one ends the program.
void catch_interrupts() {
  struct sigaction action{};
  action.sa_handler = [](int) { interrupted = true; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
}

// One line on a terminal, rewritten in place.
class ProgressLine {
 public:
  void show(const KernelOutcome& outcome) {
    const std::lock_guard lock(mutex_);
    const auto now = std::chrono::steady_clock::now();
    if (!enabled_ || now - shown_ < std::chrono::milliseconds(250)) return;
    shown_ = now;
    fmt::print(stderr, "\r\x1b[K{:.50}: {} cases", outcome.kernel.name, outcome.cases);
  }

  void print_above(std::string_view text) {
    const std::lock_guard lock(mutex_);
    if (enabled_) fmt::print(stderr, "\r\x1b[K");
    print(text);
  }

 private:
  bool enabled_ = isatty(STDERR_FILENO) != 0;
  std::mutex mutex_;
  std::chrono::steady_clock::time_point shown_ = std::chrono::steady_clock::now();
};

// A suite or a condition may well not concern every kernel; an open search does.
void require_cases(const Arguments& arguments, RunReport& report) {
  const bool narrowed = arguments.suite || arguments.where || !arguments.model.empty();
  const bool any_ran =
      std::ranges::any_of(report.kernels, [](const KernelOutcome& o) { return o.cases > 0; });
  for (const KernelOutcome& outcome : report.kernels) {
    if (outcome.cases > 0 || !outcome.kernel.unavailable.empty() || (narrowed && any_ran)) continue;
    complain(report,
             fmt::format("the search ran no case on {}: {}", outcome.kernel.name, outcome.skipped));
  }
}

}  // namespace

int check_command(const Arguments& arguments) {
  RunReport report{"check", arguments.seed};
  SearchOptions options{.seed = arguments.seed,
                        .cases = arguments.cases,
                        .time = arguments.time,
                        .jobs = arguments.jobs,
                        .shard = arguments.shard,
                        .shards = arguments.shards,
                        .timeout = arguments.timeout,
                        .corpus = arguments.corpus,
                        .interrupted = &interrupted};
  if (arguments.suite) options.suite = find_suite(*arguments.suite);
  if (!arguments.model.empty()) options.suite = suite_of_model(arguments);
  if (arguments.where) options.where = Condition::parse(*arguments.where);
  const std::vector<KernelInfo> kernels =
      Catalog(arguments.plugins, arguments.runner).select(arguments.kernels);
  options.known = load_known(arguments, report);

  const Style style = style_of(arguments);
  ProgressLine progress;
  options.on_progress = [&](const KernelOutcome& outcome) { progress.show(outcome); };
  catch_interrupts();
  report.kernels = search_all(kernels, options, [&](const KernelOutcome& outcome) {
    progress.print_above(outcome_text(outcome, style));
  });
  print(summary_text(report));
  if (!interrupted) require_cases(arguments, report);
  const int status = finish(arguments, report);
  return interrupted && (status == kPassed || status == kSkipped) ? kInterrupted : status;
}

}  // namespace quantcheck
