#include "cli/commands.h"
#include "corpus/store.h"
#include "properties/catalog.h"
#include "properties/replay.h"
#include "reports/bench.h"

namespace quantcheck {
namespace {

constexpr Duration kDefaultEach{30};

}  // namespace

int bench_command(const Arguments& arguments) {
  const std::optional<Suite> suite = suite_of(arguments, true);
  if (suite.has_value() == !arguments.files.empty())
    throw Error("bench takes case files, --suite or --model: one of them");
  RunReport report{"bench", arguments.seed};
  const std::vector<KnownFinding> known = load_known(arguments, report);
  Bench bench(catalog_of(arguments).select(arguments.kernels), known, arguments.timeout);
  const Duration each = arguments.time.value_or(kDefaultEach);
  std::vector<BenchRow> rows;
  const auto add = [&](BenchRow row) {
    if (row.timings.empty()) return;
    print(bench_text(row));
    rows.push_back(std::move(row));
  };
  const int64_t most = arguments.cases.value_or(INT64_MAX);
  for (int64_t index = 0; suite && index < suite->size && std::ssize(rows) < most; ++index)
    add(bench.measure(*suite, index, arguments.seed, each));
  for_each_case(arguments, report, [&](const SavedCase& saved) {
    require_achievable(saved);
    if (std::ssize(rows) < most) add(bench.measure(saved.file.test, saved.path.string(), each));
  });
  print(comparison_text(rows));
  report.kernels = bench.take_outcomes();
  const Style style = style_of(arguments);
  for (KernelOutcome& outcome : report.kernels) {
    for (Finding& finding : outcome.findings) {
      if (!arguments.files.empty()) {
        finding.file = std::exchange(finding.origin, "");
      } else if (auto warning = save_finding(finding, outcome.kernel, arguments.corpus))
        outcome.warnings.push_back(*warning);
    }
    if (!outcome.findings.empty()) print(outcome_text(summarize(outcome, style), style));
  }
  if (rows.empty()) print("Nothing was timed: no kernel takes any of the cases.\n");
  if (!arguments.json.empty()) write_file(arguments.json, bench_json(rows));
  return exit_status(summarize(report, style));
}

}  // namespace quantcheck
