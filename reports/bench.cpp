#include "reports/bench.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "reports/text.h"

namespace quantcheck {
namespace {

std::string time_text(double nanoseconds) {
  if (nanoseconds < 1e6) return fmt::format("{:.1f} us", nanoseconds / 1e3);
  return nanoseconds < 1e9 ? fmt::format("{:.2f} ms", nanoseconds / 1e6)
                           : fmt::format("{:.2f} s ", nanoseconds / 1e9);
}

double run_time(const Timing& timing) {
  return timing.times ? static_cast<double>(std::max<int64_t>(timing.times->run, 1)) : HUGE_VAL;
}

double best_time(const BenchRow& row) {
  return run_time(std::ranges::min(row.timings, {}, run_time));
}

}  // namespace

std::string bench_text(const BenchRow& row) {
  std::string text =
      printable(row.origin.empty() ? row.case_text : row.origin + ": " + row.case_text) + "\n";
  std::vector<Timing> timings = row.timings;
  std::ranges::stable_sort(timings, {}, run_time);
  for (const Timing& timing : timings) {
    text += fmt::format("    {:<28} ", timing.kernel);
    if (!timing.times) {
      text += printable(timing.untimed) + "\n";
      continue;
    }
    const double run = run_time(timing);
    const bool multiplies = row.multiply_adds > 0;
    text += fmt::format("pack {:>9}  run {:>9} {:>7.2f} {:<6} {:>6.2f}x  {}\n",
                        time_text(static_cast<double>(timing.times->prepare)), time_text(run),
                        (multiplies ? row.multiply_adds : row.output_bytes) / run,
                        multiplies ? "GMAC/s" : "GB/s", run / best_time(row), timing.path);
  }
  return text;
}

std::string comparison_text(std::span<const BenchRow> rows) {
  struct Total {
    std::string kernel;
    int cases = 0;
    int wins = 0;
    double pack = 0;
    double run = 0;
    double logarithms = 0;

    double ratio() const { return std::exp(logarithms / cases); }
  };
  std::vector<Total> totals;
  for (const BenchRow& row : rows) {
    for (const Timing& timing : row.timings) {
      if (!timing.times) continue;
      const auto found = std::ranges::find(totals, timing.kernel, &Total::kernel);
      Total& total = found != totals.end() ? *found : totals.emplace_back(Total{timing.kernel});
      ++total.cases;
      total.wins += run_time(timing) == best_time(row) ? 1 : 0;
      total.pack += static_cast<double>(timing.times->prepare);
      total.run += run_time(timing);
      total.logarithms += std::log(run_time(timing) / best_time(row));
    }
  }
  if (totals.empty()) return "";
  std::ranges::stable_sort(totals, {}, &Total::ratio);
  std::string text = fmt::format("\n{:<28} {:>6} {:>8} {:>10} {:>10}  {}\n", "kernel", "cases",
                                 "fastest", "pack", "run", "against the fastest (geometric mean)");
  for (const Total& t : totals) {
    text += fmt::format("{:<28} {:>6} {:>8} {:>10} {:>10}  {:.2f}x\n", t.kernel, t.cases, t.wins,
                        time_text(t.pack), time_text(t.run), t.ratio());
  }
  return text;
}

}  // namespace quantcheck
