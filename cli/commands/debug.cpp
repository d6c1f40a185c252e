// `replay --debug` runs one case on one kernel, in the process that the user started.
#include "cli/commands/commands.h"
#include "properties/check/damage.h"
#include "properties/replay/replay.h"
#include "properties/triage/fault.h"

namespace quantcheck {
namespace {

KernelInfo kernel_to_debug(const Arguments& arguments, const SavedCase& saved) {
  Catalog catalog = catalog_of(arguments);
  std::vector<KernelInfo> kernels = kernels_for(arguments, catalog, saved);
  std::ranges::stable_partition(kernels, [](const auto& one) { return one.unavailable.empty(); });
  const bool is_its_own = arguments.kernels.empty() && names_kernel(saved.file, kernels[0].name);
  if (!is_its_own && kernels.size() > 1)
    throw Error(fmt::format("--debug runs one kernel; name it, as with --kernel {}",
                            shell_quote(kernels[0].name)));
  if (kernels[0].launch.is_firmware)
    throw Error(
        "--debug needs a kernel that runs on this machine; docs/cortex-m.md has another way");
  kernels[0].launch.is_attached = true;
  return kernels[0];
}

// Shows the failure with as few kernel calls as possible, since a breakpoint stops at each call.
std::optional<Result> run_attached(Harness& harness, const CaseFile& file) {
  const std::optional<Trial> trial = Trial::of(harness.worker(), file.test);
  if (!trial) return std::nullopt;
  Result result = harness.run(*trial, {file.history}, {Depth::once});
  if (result.verdict.state != Verdict::State::passed) return result;
  // The worker makes threads overlap by means of page faults, and a debugger would stop at each
  // one.
  const bool needs_overlap = failed_run_of(file) == FailedRun::overlapped;
  if (needs_overlap) print_error("note: in gdb, first type: handle SIGSEGV nostop noprint");
  harness.worker().aborted_overlaps = needs_overlap ? 0 : tuning::kMostAbortedOverlaps;
  return harness.run(*trial, {.tries = setup_of(file).tries});
}

// Damage to a margin or a freed block is seen only after the call, when a debugger is of no use. So
// the case runs again with a guard page at the damaged byte. An ordinary worker tries that
// placement first, since it costs the block its alignment, which can make a correct instruction
// fault.
Stacks stop_at_the_store(Harness& harness, const Result& failed) {
  const Failure& failure = failed.verdict.failure.value();
  if (failure.kind != Kind::out_of_bounds || !failure.stop || failure.stop->has_died != 0)
    return {};
  KernelInfo kernel = harness.kernel();
  kernel.launch.is_attached = false;
  Worker apart(kernel, std::nullopt);
  const Case& test = failure.equivalent ? *failure.equivalent : failed.trial.test();
  const Stop& damage = *failure.stop;
  const Stacks stacks = find_stacks(apart, test, damage, std::nullopt);
  RunOptions trap = options_to_trap(damage);
  trap.wait = Wait::full;
  if (is_trapped(damage, apart.run(test, trap))) {
    print_error(fmt::format("note: {}; it runs again, to fault at that store", failure.detail));
    harness.worker().run(test, trap);
  } else {
    print_error("note: no guard page can lie at that byte; to stop at the store, watch the byte");
  }
  return stacks;
}

}  // namespace

int debug_command(const Arguments& arguments) try {
  if (arguments.files.size() != 1 || std::filesystem::is_directory(arguments.files.front()))
    throw Error("--debug runs one case file");
  const SavedCase saved{arguments.files.front(), read_case(arguments.files.front())};
  require_achievable(saved);
  const KernelInfo kernel = kernel_to_debug(arguments, saved);
  const Settings settings;
  Harness harness(kernel, settings);
  for (const CaseFile* file : cases_in(saved.file)) {
    const std::optional<Result> result =
        kernel.unavailable.empty() ? run_attached(harness, *file) : std::nullopt;
    if (result) harness.count(*result);
    if (!result || !result->verdict.failure) continue;
    Finding& finding = harness.report().findings.emplace_back(
        finding_of(result->trial.test(), *result->verdict.failure, result->trial.path()));
    add_stacks(stop_at_the_store(harness, *result), finding);
    finding.file = saved.path.string();
    finding.replay = replay_line_of(arguments).of(finding.file, kernel.name);
    break;
  }
  Report report{
      .command = "replay", .kernels = {harness.conclude(true)}, .origin = arguments.origin};
  require_comparison(arguments.against, has_compared_outputs(report), report);
  print(outcome_text(report.kernels.front(), style_of(arguments)) +
        skips_text(report, style_of(arguments)));
  return finish(arguments, report);
} catch (const LostConnection&) {
  return kBadInput;  // The debugger has ended the kernel, or the worker has said why it cannot run.
}

}  // namespace quantcheck
