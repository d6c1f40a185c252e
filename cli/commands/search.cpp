// The commands check and fuzz, which search for bugs.
#include "cli/commands/commands.h"
#include "cli/outputs/live_output.h"
#include "fuzz/campaign.h"
#include "fuzz/fuzzer.h"

namespace quantcheck {

int check_command(const Arguments& arguments) {
  if (!arguments.model.empty()) return check_model_command(arguments);
  Report problems{"check"};
  SearchOptions options = options_of(arguments, problems);
  const std::vector<KernelInfo> kernels = selected_kernels(arguments);
  options.suite = suite_of(arguments, kernels, options.settings);
  LiveOutput output(options, style_of(arguments));
  options.on_done = [&](const KernelReport& kernel) { output.show_outcome(kernel); };
  Report run = search(kernels, options);
  output.show_end(run);
  if (run.ending == Ending::finished && run.errors.empty()) require_cases(kernels, options, run);
  run.add(problems);
  return finish(arguments, run);
}

int fuzz_command(const Arguments& arguments) {
  chooser_program();
  Report problems{"fuzz"};
  SearchOptions options = options_of(arguments, problems);
  const std::vector<KernelInfo> kernels = selected_kernels(arguments);
  const Workdir workdir(arguments.workdir, Workdir::Access::write);
  LiveOutput output(options, style_of(arguments));
  auto [run, has_judged_all] = run_campaign(kernels, workdir, arguments.corpus, options);
  for (const KernelReport& kernel : run.kernels) output.show_outcome(kernel);
  output.show_end(run);
  run.add(problems);
  const int status = finish(arguments, run);
  // Stopping a campaign is a normal end, once every kernel has had a turn.
  if (status == kInterrupted && has_judged_all) return kPassed;
  // Passes that the workdir has stored from earlier runs do not make this run a pass.
  const bool none_is_available = std::ranges::count(kernels, "", &KernelInfo::unavailable) == 0;
  return status == kPassed && none_is_available ? kSkipped : status;
}

}  // namespace quantcheck
