// Prints how well the search finds, shrinks and names the planted bugs.
// Usage: detection [SEEDS [GLOB]]
#include <fmt/format.h>

#include <algorithm>
#include <mutex>
#include <thread>

#include "benchmarks/detection.h"
#include "oracle/parallel.h"
#include "worker/catalog.h"

namespace quantcheck {
namespace {

constexpr int64_t kBudget = 10'000;
constexpr int64_t kCaffe2Budget = 1'600;  // This covers Caffe2's grid five times.
constexpr int64_t kMissed = INT64_MAX;

int64_t median(std::vector<int64_t> values) {
  std::ranges::sort(values);
  return values.empty() ? 0 : values[values.size() / 2];
}

std::string count_text(int64_t cases) {
  return cases == kMissed ? "missed" : std::to_string(cases);
}

struct Runs {
  std::vector<int64_t> cases;
  std::vector<int64_t> values;
  int mismatches = 0;
  int right_causes = 0;
  int sums = 0;
  int wrong_causes = 0;

  void add(const KernelInfo& kernel, const Detection& detection) {
    cases.push_back(detection.cases_until_found.value_or(kMissed));
    if (detection.cases_until_found) values.push_back(detection.values);
    mismatches += detection.is_mismatch ? 1 : 0;
    right_causes += detection.cause == planted_class(kernel) ? 1 : 0;
    sums += detection.has_sums ? 1 : 0;
    wrong_causes += detection.wrong_causes;
  }

  std::string summary() const {
    return fmt::format(
        "{} of {} found; median {} cases, {} values; right cause for {} of {} mismatches, wrong "
        "for {}, sums for {}",
        values.size(), cases.size(), count_text(median(cases)), median(values), right_causes,
        mismatches, wrong_causes, sums);
  }
};

class Benchmark {
 public:
  explicit Benchmark(int seeds) : seeds_(seeds) {}

  void measure(const KernelInfo& kernel) {
    // The first seed goes on to the end of the budget, to count the findings.
    const Detection whole = detect(kernel, {.cases = kBudget});
    if (!has_one_planted_fault(kernel)) {
      const std::lock_guard lock(mutex_);
      false_alarms_ += whole.findings;
      fmt::print("{:<56} {} findings\n", kernel.name.substr(kPrefix), whole.findings);
      std::fflush(stdout);
      return;
    }
    std::vector<Detection> searches{whole};
    for (int seed = 2; seed <= seeds_; ++seed) {
      searches.push_back(detect(
          kernel, {.seed = static_cast<uint64_t>(seed), .cases = kBudget, .stops_at_first = true}));
    }
    const Detection caffe2 =
        detect(kernel, {.cases = kCaffe2Budget, .suite = caffe2_suite(), .stops_at_first = true});
    const Detection uniform =
        detect(kernel, {.cases = kBudget, .suite = uniform_suite(), .stops_at_first = true});

    const std::lock_guard lock(mutex_);
    Runs own;
    for (const Detection& detection : searches) {
      own.add(kernel, detection);
      search_.add(kernel, detection);
    }
    caffe2_.add(kernel, caffe2);
    uniform_.add(kernel, uniform);
    findings_ += whole.findings;
    fmt::print("{:<56} {:>6} {:>6} {:>6} {:>8} {:>3}/{:<3} {:<22} | {} | {}\n",
               kernel.name.substr(kPrefix), count_text(median(own.cases)),
               count_text(std::ranges::max(own.cases)), median(own.values), whole.findings,
               own.right_causes, own.wrong_causes, whole.has_sums ? "(sums)" : whole.cause,
               baseline(caffe2), baseline(uniform));
    std::fflush(stdout);
  }

  int conclude() const {
    fmt::print("\nsearch:  {}; worst {} cases\ncaffe2:  {}\nuniform: {}\n", search_.summary(),
               count_text(search_.cases.empty() ? 0 : std::ranges::max(search_.cases)),
               caffe2_.summary(), uniform_.summary());
    fmt::print("{} findings for {} bugs; {} false alarms\n", findings_, caffe2_.cases.size(),
               false_alarms_);
    return search_.values.size() == search_.cases.size() && search_.wrong_causes == 0 &&
                   false_alarms_ == 0
               ? 0
               : 1;
  }

 private:
  static constexpr size_t kPrefix = std::string_view("planted/").size();

  static std::string baseline(const Detection& detection) {
    if (!detection.cases_until_found) return fmt::format("{:<35}", "missed");
    return fmt::format("{:>6} {:>5} {:<22}", *detection.cases_until_found, detection.values,
                       detection.cause.empty() ? "-" : detection.cause);
  }

  int seeds_;
  std::mutex mutex_;
  Runs search_;
  Runs caffe2_;
  Runs uniform_;
  size_t findings_ = 0;
  size_t false_alarms_ = 0;
};

}  // namespace
}  // namespace quantcheck

int main(int argc, char** argv) try {
  using namespace quantcheck;
  Benchmark benchmark(argc > 1 ? std::stoi(argv[1]) : 10);
  std::vector<KernelInfo> kernels = Catalog().select({argc > 2 ? argv[2] : "planted/*"});
  std::erase_if(kernels, [](const KernelInfo& k) {
    return !has_one_planted_fault(k) && planted_class(k) != "control";
  });
  fmt::print("{:<56} {:>6} {:>6} {:>6} {:>8} {:<30} | {:<35} | {}\n", "bug", "cases", "worst",
             "values", "findings", "right/wrong cause, first named", "caffe2: cases, values, cause",
             "uniform: cases, values, cause");
  parallel_for(kernels.size(), std::thread::hardware_concurrency(),
               [&](size_t, size_t i) { benchmark.measure(kernels[i]); });
  return benchmark.conclude();
} catch (const std::exception& error) {
  std::fprintf(stderr, "detection: %s\n", error.what());
  return 2;
}
