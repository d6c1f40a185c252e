// The commands that search: check and fuzz.
#include <fmt/format.h>

#include <algorithm>

#include "cli/commands.h"
#include "cli/console.h"
#include "cli/outputs.h"
#include "fuzz/campaign.h"
#include "fuzz/fuzzer.h"

namespace quantcheck {
namespace {

void watch(SearchOptions& options, ProgressLine& progress) {
  options.settings.interrupted = &catch_interrupts();
  options.on_trouble = print_error;
  options.on_progress = [&progress, start = Clock::now()](const KernelReport& kernel) {
    const auto seconds = static_cast<int64_t>(seconds_since(start));
    progress.show(fmt::format("{}:{:02}:{:02}, {}: {} cases", seconds / 3600, seconds / 60 % 60,
                              seconds % 60, kernel.name, kernel.cases));
  };
}

}  // namespace

int check_command(const Arguments& arguments) {
  Report problems{"check"};
  SearchOptions options = options_of(arguments, problems);
  options.suite = suite_of(arguments);
  const std::vector<KernelInfo> kernels = catalog_of(arguments).select(arguments.kernels);
  const Style style = style_of(arguments);
  ProgressLine progress;
  watch(options, progress);
  options.on_done = [&](const KernelReport& kernel) {
    progress.print_above(outcome_text(kernel, style));
  };
  Report run = search(kernels, options);
  print_end(run, style);
  if (run.ending == Ending::finished && run.errors.empty())
    require_cases(kernels, options.suite || options.settings.where, run);
  run.add(problems);
  return finish(arguments, run);
}

int fuzz_command(const Arguments& arguments) {
  chooser_program();
  Report problems{"fuzz"};
  SearchOptions options = options_of(arguments, problems);
  const std::vector<KernelInfo> kernels = catalog_of(arguments).select(arguments.kernels);
  const Workdir workdir(arguments.workdir, Workdir::Access::write);
  const Style style = style_of(arguments);
  ProgressLine progress;
  watch(options, progress);
  std::set<std::string> announced;
  std::mutex mutex;
  options.on_finding = [&](const std::string& kernel, const Finding& finding) {
    const std::lock_guard lock(mutex);
    if (!announced.insert(finding.file).second) return;
    progress.print_above(
        fmt::format("{} {}: {} in {}\n", status_label("FOUND", Status::failed, style), kernel,
                    finding.cause.empty() ? name_of(finding.kind) : finding.cause, finding.file));
  };
  auto [run, has_judged_all] = run_campaign(kernels, workdir, arguments.corpus, options);
  progress.print_above("");
  print_kernels(run, style);
  print_end(run, style);
  run.add(problems);
  const int status = finish(arguments, run);
  // Stopping a campaign is no failure, once every kernel has had a turn.
  if (status == kInterrupted && has_judged_all) return kPassed;
  // A workdir's earlier passes are not this run's.
  const bool none_is_available = std::ranges::count(kernels, "", &KernelInfo::unavailable) == 0;
  return status == kPassed && none_is_available ? kSkipped : status;
}

}  // namespace quantcheck
