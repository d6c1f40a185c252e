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

// The spread is half the distance between the quartiles, which a few interrupted calls do not move.
std::string run_text(const Timing& timing) {
  const wire_times& times = timing.times.value();
  const auto spread = static_cast<double>(times.run_third_quartile - times.run_first_quartile) / 2;
  return fmt::format("pack {:>9}  run {:>9} {:<8}", time_text(static_cast<double>(times.prepare)),
                     time_text(run_time(timing)),
                     fmt::format("+/-{:.1f}%", 100 * spread / run_time(timing)));
}

std::string baseline_text(const Timing& own, const Timing& baseline) {
  const std::string start = fmt::format("      {:<26} ", "against " + one_line(baseline.kernel));
  if (!own.times || !baseline.times) return start + one_line(baseline.untimed) + "\n";
  const bool overlap = own.times->run_first_quartile <= baseline.times->run_third_quartile &&
                       baseline.times->run_first_quartile <= own.times->run_third_quartile;
  return fmt::format("{}{} speed-up {:.2f}x{}\n", start, run_text(baseline),
                     speed_up_of(own).value(), overlap ? ", which is within the spread" : "");
}

}  // namespace

std::optional<double> speed_up_of(const Timing& timing) {
  if (!timing.times || !timing.baseline || !timing.baseline->times) return std::nullopt;
  return run_time(*timing.baseline) / run_time(timing);
}

std::string bench_text(const BenchRow& row) {
  std::string text =
      one_line(row.origin.empty() ? row.case_text : row.origin + ": " + row.case_text) + "\n";
  std::vector<Timing> timings = row.timings;
  std::ranges::stable_sort(timings, {}, run_time);
  for (const Timing& timing : timings) {
    text += fmt::format("    {:<28} ", timing.kernel);
    if (!timing.times) {
      text += one_line(timing.untimed) + "\n";
      continue;
    }
    const double run = run_time(timing);
    const bool multiplies = row.multiply_adds > 0;
    text += fmt::format("{} {:>7.2f} {:<6} {:>6.2f}x  {}\n", run_text(timing),
                        (multiplies ? row.multiply_adds : row.output_bytes) / run,
                        multiplies ? "GMAC/s" : "GB/s", run / best_time(row), timing.path);
    if (timing.baseline) text += baseline_text(timing, *timing.baseline);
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
    int compared = 0;
    double speed_ups = 0;  // This is a sum of logarithms too.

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
      total.compared += speed_up_of(timing) ? 1 : 0;
      total.speed_ups += std::log(speed_up_of(timing).value_or(1));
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
  for (const Total& t : totals) {
    if (t.compared > 0)
      text +=
          fmt::format("{}: speed-up {:.2f}x (geometric mean of {} case{})\n", t.kernel,
                      std::exp(t.speed_ups / t.compared), t.compared, t.compared == 1 ? "" : "s");
  }
  return text;
}

}  // namespace quantcheck
