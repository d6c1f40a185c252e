#include "properties/bench.h"

#include <algorithm>

#include "oracle/describe.h"

namespace quantcheck {

Bench::Bench(const std::vector<KernelInfo>& kernels, std::span<const KnownFinding> known,
             std::optional<Duration> timeout)
    : known_(known) {
  for (const KernelInfo& kernel : kernels) {
    workers_.emplace_back(kernel, timeout);
    outcomes_.push_back({.kernel = kernel,
                         .skipped = kernel.unavailable.empty() ? "it takes none of the cases"
                                                               : kernel.unavailable});
  }
}

BenchRow Bench::measure(const Suite& suite, int64_t index, uint64_t seed, Duration each) {
  Random random(seed, index);
  Case test = suite.outline(index, random);
  std::optional<Contract> strictest;
  for (Worker& worker : workers_) {
    if (!worker.kernel().unavailable.empty() || !worker.select(test)) continue;
    if (!strictest) strictest.emplace();
    strictest->saturation = std::max(strictest->saturation, worker.contract().saturation);
    strictest->even_weights |= worker.contract().even_weights;
    strictest->narrow_weights |= worker.contract().narrow_weights;
  }
  if (!strictest) return {};
  suite.fill(random, *strictest, test);
  return measure(std::move(test), suite.origin ? suite.origin(index) : "", each);
}

BenchRow Bench::measure(Case test, std::string origin, Duration each) {
  test.earlier_calls.clear();
  BenchRow row{std::move(origin), describe(test),
               test.is_concat() ? 0 : geometry_of(test).multiply_adds(),
               static_cast<double>(element_count(output_shape(test)) * size_of(test.output.dtype))};
  const auto solved = std::make_shared<const Solved>(std::move(test));
  for (size_t i = 0; i < workers_.size(); ++i) {
    if (std::optional<Timing> timing = time(i, solved, row.origin, each))
      row.timings.push_back(std::move(*timing));
  }
  return row;
}

std::optional<Timing> Bench::time(size_t kernel, const std::shared_ptr<const Solved>& solved,
                                  const std::string& origin, Duration each) {
  Worker& worker = workers_[kernel];
  KernelOutcome& outcome = outcomes_[kernel];
  const std::optional<Trial> trial =
      worker.kernel().unavailable.empty() ? Trial::of(worker, solved) : std::nullopt;
  if (!trial) return std::nullopt;
  Timing timing{worker.kernel().name, trial->path()};
  const KnownSet known(known_, timing.kernel);
  const Verdict verdict = check(worker, solved->test, solved->references, known.avoider(worker));
  if (!verdict.ran()) {
    outcome.count_refusal(verdict.reason);
    timing.untimed = "not run: " + verdict.reason;
  } else if (const KnownFinding* covering = verdict.failure ? known.covering(*trial) : nullptr) {
    ++outcome.excluded;
    timing.untimed = "wrong, as is known: " + covering->reason;
  } else {
    outcome.count(verdict, trial->path(), Coverage::marks_of(trial->subject()));
    if (!verdict.failure) timing.times = worker.time(solved->test, each);
    if (timing.times) return timing;
    const Failure failure = verdict.failure.value_or(
        Failure{Kind::crash, Property::completes,
                "it passes once, and fails when it is run again and again"});
    timing.untimed = "WRONG: " + failure.detail;
    if (outcome.findings.empty()) {
      outcome.findings.push_back(finding_of(solved->test, failure, trial->path()));
      outcome.findings.back().cases_until_found = outcome.cases;
      outcome.findings.back().origin = origin;
    }
  }
  worker.refresh();
  return timing;
}

}  // namespace quantcheck
