#include <fmt/core.h>

#include <algorithm>

#include "cli/commands.h"
#include "cli/console.h"
#include "fuzz/campaign.h"

namespace quantcheck {

int fuzz_command(const Arguments& arguments) {
  fuzzer_program();
  if (arguments.where) Condition::parse(*arguments.where);
  const std::vector<KernelInfo> kernels = catalog_of(arguments).select(arguments.kernels);
  RunReport problems;
  ProgressLine progress;
  const Style style = style_of(arguments);
  CampaignOptions options;
  options.known = load_known(arguments, problems);
  options.timeout = arguments.timeout;
  // Shards would each add their own case of one fault.
  if (arguments.shards == 1) options.corpus = arguments.corpus;
  options.style = style;
  options.order = {.runner = arguments.runner,
                   .worker = arguments.worker,
                   .corpus = arguments.corpus,
                   .no_known = arguments.no_known,
                   .where = arguments.where.value_or("true"),
                   .timeout_ms = arguments.timeout.value_or(Duration(0)).count()};
  options.order.plugins.assign(arguments.plugins.begin(), arguments.plugins.end());
  options.time = arguments.time;
  options.cases = arguments.cases;
  options.seed = arguments.seed;
  options.shard = arguments.shard;
  options.jobs = arguments.jobs;
  options.on_progress = [&](const std::string& status) { progress.show(status); };
  options.on_finding = [&](const std::string& kernel, const FindingSummary& finding) {
    progress.print_above(
        fmt::format("{} {}: {} in {}\n", status_label("FOUND", Status::failed, style), kernel,
                    finding.cause.empty() ? name_of(finding.kind) : finding.cause, finding.file));
  };

  const Workdir workdir(arguments.workdir, Workdir::Access::write);
  options.interrupted = &catch_interrupts();
  RunSummary run = run_campaign(kernels, workdir, options);
  progress.print_above("");
  print_run(run, style);

  run.add({.errors = problems.errors});
  const int status = finish(arguments, run);
  // A workdir's earlier passes are not this run's.
  const bool none_is_available = std::ranges::count(kernels, "", &KernelInfo::unavailable) == 0;
  return status == kPassed && none_is_available ? kSkipped : status;
}

}  // namespace quantcheck
