// Tells a leak from a cache. A cache grows with each new case, and a leak grows with each repeat.
//
// Some of a search's cases measure the heap around a second run. A case under which the heap
// has grown is a suspect. When the search ends, each suspect runs again and again, and it leaks if
// the heap grows every time.
#include <fmt/format.h>

#include <algorithm>

#include "oracle/describe.h"
#include "properties/harness/harness.h"
#include "properties/tuning.h"

namespace quantcheck {

void Harness::note_leak(const Trial& trial, const Verdict& verdict) {
  if (!verdict.leak || verdict.failure) return;
  const auto bytes = [](const auto& suspect) { return suspect.first; };
  leak_suspects_.emplace_back(verdict.leak->code, trial);
  if (leak_suspects_.size() > tuning::kMostLeakSuspects)
    leak_suspects_.erase(std::ranges::min_element(leak_suspects_, {}, bytes));
}

// Warns if the kernel leaks. A repeat that fails is added to `failures`.
void Harness::confirm_leaks(const How& how, std::vector<Result>& failures) {
  std::ranges::sort(leak_suspects_, {}, [](const auto& one) {
    return std::pair(one.second.test().earlier_calls.size(), work_of(one.second.test()));
  });
  for (const auto& [bytes, trial] : std::exchange(leak_suspects_, {})) {
    std::shared_ptr<const Stop> leak;
    for (int i = 1; i <= tuning::kRepeatsToProveLeak && (leak || i == 1); ++i) {
      if (settings_.is_interrupted()) return;
      const int32_t names = i == tuning::kRepeatsToProveLeak ? WIRE_NAMES_BLOCKS : 0;
      const Result again = run(trial, {.wait = how.wait,
                                       .deadline = how.deadline,
                                       .is_thorough = false,
                                       .worker_options = WIRE_MEASURES_LEAK | names});
      if (again.verdict.failure) failures.push_back(again);
      leak = again.verdict.failure ? nullptr : again.verdict.leak;
    }
    if (!leak) continue;
    const std::vector<std::string> frames = leak->stacks.allocated.own_lines();
    return report_.warnings.push_back(fmt::format(
        "it leaks about {} bytes each time that an operator is prepared, run and released{}; "
        "unless they fill a pool with a limit, free them by the end of release(). The case is {}",
        leak->code, frames.empty() ? "" : ", allocated in " + frames.front(),
        describe(trial.test())));
  }
}

}  // namespace quantcheck
