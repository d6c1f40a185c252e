// The commands that only describe: oracle, list and probe.
#include <fmt/core.h>

#include "cli/commands.h"
#include "corpus/store.h"

namespace quantcheck {

int oracle_command(const Arguments& arguments) {
  print(oracle_json(read_case(arguments.files.front()).test));
  return kPassed;
}

int list_command(const Arguments& arguments) {
  const std::vector<KernelInfo> kernels = catalog_of(arguments).select(arguments.kernels);
  for (const KernelInfo& kernel : kernels) {
    print(fmt::format("{:<28} {:<10} {}\n", kernel.name, kernel.version,
                      kernel.unavailable.empty() ? contract_text(kernel.contract)
                                                 : "unavailable: " + kernel.unavailable));
  }
  if (!arguments.json.empty()) write_file(arguments.json, kernels_json(kernels));
  return kPassed;
}

int probe_command(const Arguments& arguments) {
  RunReport report{"probe"};
  ProbeOptions options{
      .seed = arguments.seed, .timeout = arguments.timeout, .known = load_known(arguments, report)};
  options.cases = arguments.cases.value_or(options.cases);
  std::vector<std::pair<KernelInfo, ProbeResult>> results;
  for (const KernelInfo& kernel : catalog_of(arguments).select(arguments.kernels)) {
    if (!kernel.unavailable.empty()) {
      print(fmt::format("{}: unavailable: {}\n", kernel.name, kernel.unavailable));
      continue;
    }
    results.emplace_back(kernel, probe(kernel, options));
    print(probe_text(kernel, results.back().second));
  }
  if (!arguments.json.empty()) write_file(arguments.json, probe_json(results));
  if (!report.errors.empty()) return kBadInput;
  return results.empty() ? kSkipped : kPassed;
}

}  // namespace quantcheck
