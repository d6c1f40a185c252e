#include <fmt/core.h>

#include <algorithm>

#include "cli/commands.h"
#include "cli/console.h"
#include "properties/search.h"

namespace quantcheck {
namespace {

void require_cases(const Arguments& arguments, const std::vector<KernelInfo>& kernels,
                   RunSummary& run) {
  // A suite or a condition may well not concern every kernel; an open search does.
  const bool narrowed = arguments.suite || arguments.where || !arguments.model.empty();
  const auto has_run = [&](const KernelInfo& kernel) {
    return run.kernel(kernel.name).status() != Status::skipped;
  };
  if (narrowed && std::ranges::any_of(kernels, has_run)) return;
  for (const KernelInfo& kernel : kernels) {
    if (has_run(kernel) || !kernel.unavailable.empty()) continue;
    run.errors.push_back(fmt::format("the search ran no case on {}: {}", kernel.name,
                                     run.kernel(kernel.name).skipped));
    fmt::print(stderr, "quantcheck: {}\n", run.errors.back());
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
                        .corpus = arguments.corpus};
  options.suite = suite_of(arguments);
  if (arguments.where) options.where = Condition::parse(*arguments.where);
  const std::vector<KernelInfo> kernels = catalog_of(arguments).select(arguments.kernels);
  options.known = load_known(arguments, report);

  const Style style = style_of(arguments);
  ProgressLine progress;
  options.on_progress = [&](const KernelOutcome& outcome) {
    progress.show(fmt::format("{}: {} cases", outcome.kernel.name, outcome.cases));
  };
  const std::atomic<bool>& interrupted = catch_interrupts();
  options.interrupted = &interrupted;
  RunSummary run = summarize(report, style);
  try {
    search_all(kernels, options, [&](const KernelOutcome& outcome) {
      run.kernels.push_back(summarize(outcome, style));
      progress.print_above(outcome_text(run.kernels.back(), style));
    });
    print(totals_text(run));
    if (!interrupted) require_cases(arguments, kernels, run);
  } catch (const LostConnection& error) {
    fmt::print(stderr, "quantcheck: {}\n", error.what());
    run.errors.emplace_back(error.what());
  }
  const int status = finish(arguments, run);
  return interrupted && (status == kPassed || status == kSkipped) ? kInterrupted : status;
}

}  // namespace quantcheck
