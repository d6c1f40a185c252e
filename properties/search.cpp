#include "properties/search.h"

#include <algorithm>
#include <mutex>

#include "oracle/error.h"
#include "oracle/parallel.h"
#include "properties/cores.h"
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
  Searches(Kernels kernels, const SearchOptions& options, SharedWork shared) : kernels_(kernels) {
    for (const KernelInfo& kernel : kernels) {
      running_.push_back(
          is_available(kernel) ? std::make_unique<KernelSearch>(kernel, options, shared) : nullptr);
    }
  }

  // False once every search is over.
  bool step_all(int lanes) {
    std::atomic<bool> goes_on = false;
    parallel_for(running_.size(), lanes, [&](size_t, size_t i) {
      if (running_[i] && running_[i]->step()) goes_on = true;
    });
    return goes_on;
  }

  // Until every search is over, or one throws.
  void take_turns(int lanes) {
    std::multimap<double, KernelSearch*> waiting;
    for (const auto& search : running_) {
      if (search) waiting.emplace(0, search.get());
    }
    std::mutex mutex;
    std::atomic<bool> has_thrown = false;
    parallel_for(lanes, lanes, [&](size_t, size_t lane) {
      const OwnCore own(lane, lanes);
      try {
        for (std::unique_lock lock(mutex); !waiting.empty() && !has_thrown;) {
          KernelSearch* search = waiting.extract(waiting.begin()).mapped();
          lock.unlock();
          const bool goes_on = search->step();
          lock.lock();
          if (goes_on) waiting.emplace(search->turns_taken(), search);
        }
      } catch (...) {
        has_thrown = true;
        throw;
      }
    });
  }

  void finish(const OnDone& on_done) {
    for (size_t i = 0; i < kernels_.size(); ++i) {
      on_done(running_[i]
                  ? running_[i]->finish()
                  : KernelOutcome{.kernel = kernels_[i], .skipped = kernels_[i].unavailable});
    }
  }

 private:
  Kernels kernels_;
  std::vector<std::unique_ptr<KernelSearch>> running_;
};

// If `run` throws, as when a runner is lost, the findings so far are still reported.
void run_and_report(Searches& searches, const OnDone& on_done, const std::function<void()>& run) {
  try {
    run();
  } catch (const Error&) {
    searches.finish([&](const KernelOutcome& outcome) {
      if (outcome.status() == Status::failed) on_done(outcome);
    });
    throw;
  }
  searches.finish(on_done);
}

// Takes every kernel through each case before the next, so that they share its reference.
void search_in_step(Kernels kernels, const SearchOptions& options, const OnDone& on_done) {
  SearchOptions own = options;
  own.jobs = 1;
  SuiteCases cases;
  Searches searches(kernels, own, {.cases = &cases});
  run_and_report(searches, on_done, [&] {
    while (searches.step_all(options.jobs)) cases.clear();
  });
}

// The kernels take turns until the time is up, and try each other's findings.
void search_in_turns(Kernels kernels, SearchOptions options, FindingBoard& board,
                     const OnDone& on_done) {
  const int lanes = lanes_for(kernels, options);
  options.jobs /= lanes;
  const bool shares = !options.cases && !options.suite && !options.where;
  PathCensus census;
  Searches searches(kernels, options,
                    shares ? SharedWork{.findings = &board, .paths = &census} : SharedWork{});
  run_and_report(searches, on_done, [&] {
    searches.take_turns(lanes);
    searches.step_all(lanes);  // For the findings that came at the very end.
  });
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

void search_for_a_time(Kernels kernels, const SearchOptions& options, Duration time,
                       const OnDone& on_done) {
  const auto end = std::chrono::steady_clock::now() + time;
  FindingBoard board;
  while (!kernels.empty()) {
    const Kernels batch = first_batch(kernels, options);
    SearchOptions own = options;
    own.time = std::chrono::duration_cast<Duration>(end - std::chrono::steady_clock::now()) *
               count_available(batch) / std::max<int64_t>(count_available(kernels), 1);
    search_in_turns(batch, own, board, on_done);
    kernels = kernels.subspan(batch.size());
  }
}

void search_each(Kernels kernels, SearchOptions options, const OnDone& on_done) {
  const int lanes = lanes_for(kernels, options);
  options.jobs /= lanes;
  std::vector<std::optional<KernelOutcome>> outcomes(kernels.size());
  size_t reported = 0;
  std::mutex mutex;
  parallel_for(kernels.size(), lanes, [&](size_t, size_t i) {
    KernelOutcome outcome = search(kernels[i], options);
    const std::lock_guard lock(mutex);
    outcomes[i] = std::move(outcome);
    for (; reported < outcomes.size(); ++reported) {
      const std::optional<KernelOutcome> next = std::exchange(outcomes[reported], {});
      if (!next) break;
      on_done(*next);
    }
  });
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
  std::vector<KernelOutcome> outcomes;
  const OnDone keep = [&](const KernelOutcome& outcome) {
    if (on_done) on_done(outcome);
    outcomes.push_back(outcome);
  };
  if (options.suite && has_large_cases(*options.suite) && count_available(kernels) > 1) {
    search_in_step(kernels, options, keep);
  } else if (options.time) {
    search_for_a_time(kernels, options, *options.time, keep);
  } else {
    search_each(kernels, options, keep);
  }
  return outcomes;
}

}  // namespace quantcheck
