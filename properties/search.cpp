#include "properties/search.h"

#include <algorithm>
#include <mutex>

#include "oracle/parallel.h"
#include "properties/kernel_search.h"

namespace quantcheck {
namespace {

using Kernels = std::span<const KernelInfo>;
using OnDone = std::function<void(const KernelOutcome&)>;

// Each keeps a worker, and a framework's worker has hundreds of megabytes.
constexpr int64_t kLeastTakingTurns = 12;

bool is_available(const KernelInfo& kernel) { return kernel.unavailable.empty(); }

int64_t count_available(Kernels kernels) { return std::ranges::count_if(kernels, is_available); }

int lanes_for(Kernels kernels, const SearchOptions& options) {
  return static_cast<int>(std::clamp<int64_t>(count_available(kernels), 1, options.jobs));
}

// Searches that are under way together.
class Searches {
 public:
  Searches(Kernels kernels, const SearchOptions& options, SharedWork shared) {
    for (const KernelInfo& kernel : kernels) {
      outcomes.push_back({.kernel = kernel, .skipped = kernel.unavailable});
      running.push_back(
          is_available(kernel) ? std::make_unique<KernelSearch>(kernel, options, shared) : nullptr);
    }
  }

  // False once that search is over.
  bool step(size_t i) {
    if (running[i] && !running[i]->step()) {
      outcomes[i] = running[i]->finish();
      running[i].reset();
    }
    return running[i] != nullptr;
  }

  std::vector<KernelOutcome> outcomes;
  std::vector<std::unique_ptr<KernelSearch>> running;
};

// Takes every kernel through each case before the next, so that they share its reference.
std::vector<KernelOutcome> search_in_step(Kernels kernels, const SearchOptions& options) {
  SearchOptions own = options;
  own.jobs = 1;
  SuiteCases cases;
  Searches searches(kernels, own, {.cases = &cases});
  while (std::ranges::any_of(searches.running, [](const auto& s) { return s != nullptr; })) {
    parallel_for(kernels.size(), options.jobs, [&](size_t, size_t i) { searches.step(i); });
    cases.clear();
  }
  return std::move(searches.outcomes);
}

// The kernels take turns until the time is up, and try each other's findings.
std::vector<KernelOutcome> search_in_turns(Kernels kernels, SearchOptions options) {
  const int lanes = lanes_for(kernels, options);
  options.jobs /= lanes;
  FindingBoard board;
  const bool shares = !options.cases && !options.suite && !options.where;
  Searches searches(kernels, options, {.findings = shares ? &board : nullptr});
  std::multimap<double, size_t> waiting;
  for (size_t i = 0; i < kernels.size(); ++i) waiting.emplace(0, i);
  std::mutex mutex;
  parallel_for(lanes, lanes, [&](size_t, size_t) {
    for (std::unique_lock lock(mutex); !waiting.empty();) {
      const size_t i = waiting.extract(waiting.begin()).mapped();
      lock.unlock();
      const bool goes_on = searches.step(i);
      lock.lock();
      if (goes_on) waiting.emplace(searches.running[i]->turns_taken(), i);
    }
  });
  return std::move(searches.outcomes);
}

// The first kernels, with no plugin's split unless it has too many.
Kernels first_batch(Kernels kernels, const SearchOptions& options) {
  const int64_t most = std::max<int64_t>(kLeastTakingTurns, 2 * int64_t{options.jobs});
  size_t size = 1;
  while (size < kernels.size() && count_available(kernels.first(size + 1)) <= most) ++size;
  for (size_t end = size; end < kernels.size() && 2 * end > size; --end) {
    if (kernels[end].launch.plugin != kernels[end - 1].launch.plugin) return kernels.first(end);
  }
  return kernels.first(size);
}

std::vector<KernelOutcome> search_for_a_time(Kernels kernels, const SearchOptions& options,
                                             Duration time, const OnDone& on_done) {
  const auto end = std::chrono::steady_clock::now() + time;
  std::vector<KernelOutcome> outcomes;
  while (!kernels.empty()) {
    const Kernels batch = first_batch(kernels, options);
    SearchOptions own = options;
    own.time = std::chrono::duration_cast<Duration>(end - std::chrono::steady_clock::now()) *
               count_available(batch) / std::max<int64_t>(count_available(kernels), 1);
    for (KernelOutcome& outcome : search_in_turns(batch, own)) {
      if (on_done) on_done(outcome);
      outcomes.push_back(std::move(outcome));
    }
    kernels = kernels.subspan(batch.size());
  }
  return outcomes;
}

std::vector<KernelOutcome> search_each(Kernels kernels, SearchOptions options,
                                       const OnDone& on_done) {
  const int lanes = lanes_for(kernels, options);
  options.jobs /= lanes;
  std::vector<KernelOutcome> outcomes(kernels.size());
  std::vector<bool> done(kernels.size());
  size_t reported = 0;
  std::mutex mutex;
  parallel_for(kernels.size(), lanes, [&](size_t, size_t i) {
    outcomes[i] = search(kernels[i], options);
    const std::lock_guard lock(mutex);
    done[i] = true;
    for (; reported < done.size() && done[reported]; ++reported) {
      if (on_done) on_done(outcomes[reported]);
    }
  });
  return outcomes;
}

}  // namespace

KernelOutcome search(const KernelInfo& kernel, const SearchOptions& options) {
  if (!kernel.unavailable.empty()) return {.kernel = kernel, .skipped = kernel.unavailable};
  KernelSearch running(kernel, options);
  while (running.step()) {
  }
  return running.finish();
}

std::vector<KernelOutcome> search_all(const std::vector<KernelInfo>& kernels,
                                      const SearchOptions& options, const OnDone& on_done) {
  if (options.suite && has_large_cases(*options.suite) && count_available(kernels) > 1) {
    std::vector<KernelOutcome> outcomes = search_in_step(kernels, options);
    if (on_done) std::ranges::for_each(outcomes, on_done);
    return outcomes;
  }
  return options.time ? search_for_a_time(kernels, options, *options.time, on_done)
                      : search_each(kernels, options, on_done);
}

}  // namespace quantcheck
