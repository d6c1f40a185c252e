#include "properties/search/search.h"

#include <fmt/format.h>

#include <algorithm>

#include "oracle/parallel.h"
#include "properties/search/kernel_search.h"
#include "worker/cores.h"

namespace quantcheck {
namespace {

using Kernels = std::span<const KernelInfo>;

int64_t count_available(Kernels kernels) {
  return std::ranges::count(kernels, "", &KernelInfo::unavailable);
}

// Whether the suite's references are worth sharing. They are then too large to keep many of.
bool has_large_cases(const Suite& suite) {
  constexpr int kSamples = 32;
  Random random(1);
  double work = 0;
  for (int i = 0; i < kSamples; ++i)
    work += work_of(suite.unfilled(random.between(0, suite.size - 1), random));
  return work / kSamples > tuning::kWorkWorthSharing;
}

// Returns at least `least` of the first kernels. It splits a library only if that has too many.
Kernels first_batch(Kernels kernels, int64_t least) {
  size_t size = 1;
  for (; size < kernels.size(); ++size) {
    const KernelInfo& last = kernels[size - 1];
    const bool is_related = library_of(kernels[size].name) == library_of(last.name) ||
                            kernels[size].launch.plugin == last.launch.plugin;
    const int64_t count = count_available(kernels.first(size));
    if (count >= (is_related ? tuning::kMostKernelsAtOnce : least)) break;
  }
  return kernels.first(size);
}

// The kernels of a batch are searched together, and try each other's findings.
class Batch {
 public:
  Batch(Kernels kernels, const SearchOptions& options, const Budget& budget, FindingStore& store,
        bool shares_cases, std::atomic<bool>& any_has_failed)
      : options_(options), budget_(budget) {
    const int64_t available = std::max<int64_t>(count_available(kernels), 1);
    lanes_ = std::min<int64_t>(available, options.jobs);
    for (const KernelInfo& kernel : kernels) {
      searches_.emplace_back(kernel, options, budget, store,
                             shares_cases ? 1 : options.jobs / lanes_,
                             shares_cases ? &cases_ : nullptr, any_has_failed);
    }
  }

  void run() {
    if (budget_.is_timed && !options_.suite) take_turns();
    // A round sees only the findings of earlier rounds. Its own findings enter the store in the
    // order of the kernels, each as soon as that order allows, so timing does not change them.
    for (std::atomic<bool> goes_on = true; goes_on.exchange(false); cases_.solutions.clear()) {
      for (KernelSearch& search : searches_) search.fetch_findings();
      std::vector<bool> has_stepped(searches_.size());
      size_t entered = 0;
      std::mutex mutex;
      parallel_for(searches_.size(), lanes_, [&](size_t lane, size_t i) {
        const OwnCore own(lane, options_.suite ? 1 : lanes_);
        if (searches_[i].step()) goes_on = true;
        const std::lock_guard lock(mutex);
        has_stepped[i] = true;
        while (entered < searches_.size() && has_stepped[entered]) {
          if (searches_[entered++].enter_faults()) goes_on = true;
        }
      });
    }
  }

  void finish(Report& report) {
    for (KernelSearch& search : searches_) search.enter_faults();
    for (KernelSearch& search : searches_) {
      report.kernels.push_back(search.finish(report.errors));
      if (options_.on_done) options_.on_done(report.kernels.back());
    }
  }

 private:
  // A timed search is not repeatable anyway, so no kernel need wait for the others. The kernel that
  // has had the least time goes next.
  void take_turns() {
    std::multimap<double, KernelSearch*> waiting;
    for (KernelSearch& search : searches_) waiting.emplace(0, &search);
    std::mutex mutex;
    std::atomic<bool> has_thrown = false;
    parallel_for(lanes_, lanes_, [&](size_t, size_t lane) {
      const OwnCore own(lane, lanes_);
      try {
        for (std::unique_lock lock(mutex); !waiting.empty() && !has_thrown;) {
          KernelSearch* search = waiting.extract(waiting.begin()).mapped();
          lock.unlock();
          search->fetch_findings();
          const bool goes_on = search->step();
          search->enter_faults();
          lock.lock();
          if (goes_on) waiting.emplace(search->charge(), search);
        }
      } catch (...) {
        has_thrown = true;
        throw;
      }
    });
  }

  const SearchOptions& options_;
  const Budget& budget_;
  size_t lanes_;
  SuiteCases cases_;
  std::deque<KernelSearch> searches_;
};

}  // namespace

Report search(const std::vector<KernelInfo>& kernels, const SearchOptions& options) {
  Report report{.command = "check",
                .seed = options.seed,
                .shard_count = options.shards,
                .origin = options.origin};
  if (options.shards > 1) report.shards = {options.shard};
  FindingStore store(kernels, options.stored, options.folders);
  const Clock::time_point start = Clock::now();
  // Kernels go through a large case together, so that they share its reference.
  const bool shares_cases =
      options.suite && has_large_cases(*options.suite) && count_available(kernels) > 1;
  const int64_t least =
      std::min<int64_t>(shares_cases ? INT64_MAX : 2 * options.jobs, tuning::kMostKernelsAtOnce);
  std::atomic<bool> any_has_failed = false;
  for (Kernels left = kernels; !left.empty();) {
    const Kernels together = first_batch(left, least);
    Budget budget{.is_timed = options.time && !options.cases};
    if (options.time) {
      const Clock::duration time = start + *options.time - Clock::now();
      budget.deadline = Clock::now() + time / std::max<int64_t>(count_available(left), 1) *
                                           count_available(together);
      budget.last_start = start + *options.time + tuning::kTimeForFirstCases;
    }
    if (budget.is_timed) {
      const double kernels_per_core =
          std::max(static_cast<double>(count_available(kernels)) / options.jobs, 1.0);
      budget.stage_seconds = std::clamp(std::chrono::duration<double>(*options.time).count() /
                                            kernels_per_core / tuning::kStagesInTime,
                                        tuning::kLeastSecondsOfStage, tuning::kSecondsOfStage);
    }
    left = left.subspan(together.size());
    Batch batch(together, options, budget, store, shares_cases, any_has_failed);
    try {
      batch.run();
    } catch (const Error& error) {  // This error, such as a full disk, is not one kernel's.
      report.errors.emplace_back(error.what());
      report.has_lost_data = true;
      left = {};
    }
    batch.finish(report);
  }
  if (options.guide && store.write_error()) {
    report.errors.push_back(*store.write_error());
    report.has_lost_data = true;
  }
  if (options.settings.is_interrupted()) report.ending = Ending::interrupted;
  report.link_findings();
  return report;
}

bool has_compared_outputs(const Report& report) {
  return std::ranges::any_of(report.kernels, [](const KernelReport& kernel) {
    return kernel.exercised(Property::same_as_baseline) > 0;
  });
}

void require_comparison(const std::string& baseline, bool has_compared, Report& report) {
  if (!baseline.empty() && !has_compared && report.count_faults() == 0)
    add_new(report.errors, {"--against: no case was compared with " + baseline});
}

void require_cases(Kernels kernels, const SearchOptions& options, Report& report) {
  if (!kernels.empty() && kernels.front().baseline)
    require_comparison(kernels.front().baseline->name, has_compared_outputs(report), report);
  const bool has_findings = report.count_faults() > 0;
  const bool is_narrowed =
      options.suite || options.settings.where || (options.stops_at_first && has_findings);
  const auto has_verdict = [](const KernelReport& kernel) {
    return kernel.status() != Status::skipped;
  };
  if (is_narrowed && std::ranges::any_of(report.kernels, has_verdict)) return;
  for (const KernelReport& one : report.kernels) {
    const auto kernel = std::ranges::find(kernels, one.name, &KernelInfo::name);
    if (has_verdict(one) || kernel == kernels.end() || !kernel->unavailable.empty()) continue;
    add_new(report.errors,
            {one.cases == 0 ? fmt::format("the search ran no case on {}: {}", one.name, one.reason)
                            : fmt::format("{}: {}", one.name, one.reason)});
  }
}

}  // namespace quantcheck
