// The commands oracle, list and probe, which describe a case or a kernel and save no finding.
#include "cli/commands/commands.h"
#include "oracle/parallel.h"

namespace quantcheck {

int oracle_command(const Arguments& arguments) {
  print(oracle_json(read_case(arguments.files.front()).test));
  return kPassed;
}

int list_command(const Arguments& arguments) {
  const std::vector<KernelInfo> kernels = selected_kernels(arguments);
  for (const KernelInfo& kernel : kernels) {
    print(fmt::format("{:<28} {:<10} {}\n", kernel.name, kernel.version,
                      kernel.unavailable.empty() ? contract_text(kernel.contract)
                                                 : "unavailable: " + kernel.unavailable));
  }
  if (!arguments.json.empty()) write_file(arguments.json, kernels_json(kernels));
  return kPassed;
}

int probe_command(const Arguments& arguments) {
  Report report{"probe"};
  const Settings settings = options_of(arguments, report).settings;
  std::vector<std::pair<KernelInfo, ProbeResult>> results;
  for (const KernelInfo& kernel : selected_kernels(arguments)) {
    if (kernel.unavailable.empty()) results.emplace_back(kernel, ProbeResult{});
    if (!kernel.unavailable.empty())
      print(fmt::format("{}: unavailable: {}\n", kernel.name, kernel.unavailable));
  }
  parallel_for(results.size(), arguments.jobs, [&](size_t, size_t i) {
    results[i].second = probe(results[i].first, settings, arguments.seed,
                              arguments.cases.value_or(kDefaultProbeCases));
  });
  for (const auto& [kernel, result] : results) {
    if (result.cases > 0) print(probe_text(kernel, result));
    report.kernels.push_back({.name = kernel.name, .cases = result.cases});
    if (result.unexplained > 0) report.kernels.back().findings.emplace_back();
    // It is no error that --where leaves a kernel without cases, as long as some other kernel has
    // cases.
    const bool is_concerned =
        result.cases > 0 || !settings.where ||
        std::ranges::all_of(results, [](const auto& one) { return one.second.cases == 0; });
    if (result.unexplained == 0 && !result.shortfall.empty() && is_concerned)
      report.errors.push_back(kernel.name + ": " + result.shortfall);
  }
  if (!arguments.json.empty()) write_file(arguments.json, probe_json(results));
  return conclude(report);
}

}  // namespace quantcheck
