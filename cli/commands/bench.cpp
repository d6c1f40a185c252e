#include "reports/bench.h"
#include "cli/commands/commands.h"
#include "properties/replay/replay.h"

namespace quantcheck {

int bench_command(const Arguments& arguments) {
  const bool has_suite = arguments.suite || !arguments.model.empty() || !arguments.shapes.empty();
  if (has_suite == !arguments.files.empty())
    throw Error("bench takes case files, --shape, --suite or --model: one of them");
  Report report{"bench", arguments.seed};
  const SearchOptions options = options_of(arguments, report);
  const std::vector<KernelInfo> kernels = selected_kernels(arguments);
  const std::optional<Suite> suite = suite_of(arguments, kernels, options.settings);
  FindingStore store(kernels, options.stored, options.folders);
  Bench bench(kernels, options.settings,
              {arguments.time.value_or(BenchOptions{}.each), arguments.cold}, store);
  std::vector<BenchRow> rows;
  const auto add = [&](BenchRow row) {
    if (row.timings.empty()) return;
    print(bench_text(row));
    rows.push_back(std::move(row));
  };
  const int64_t most = arguments.cases.value_or(INT64_MAX);
  for (int64_t index = 0; suite && index < suite->size && std::ssize(rows) < most; ++index)
    add(bench.measure(*suite, index, arguments.seed));
  for_each_case(arguments, report, [&](const SavedCase& saved) {
    require_achievable(saved);
    if (std::ssize(rows) < most) add(bench.measure(saved));
  });
  print(comparison_text(rows));
  bench.conclude(report);
  for (const KernelReport& kernel : report.kernels) {
    if (!kernel.findings.empty() || !kernel.warnings.empty())
      print(outcome_text(kernel, style_of(arguments)));
  }
  if (rows.empty()) print("Nothing was timed: no kernel takes any of the cases.\n");
  const auto has_speed_up = [](const BenchRow& row) {
    return std::ranges::any_of(row.timings,
                               [](const Timing& one) { return speed_up_of(one).has_value(); });
  };
  require_comparison(arguments.against, std::ranges::any_of(rows, has_speed_up), report);
  if (!arguments.json.empty()) write_file(arguments.json, bench_json(rows));
  return conclude(report);
}

}  // namespace quantcheck
