#include "properties/harness/leaks.h"

#include <fmt/format.h>

#include <algorithm>

#include "oracle/describe.h"
#include "properties/tuning.h"

namespace quantcheck {

void Leaks::note(const Trial& trial, const Verdict& verdict) {
  if (!verdict.leak || verdict.failure) return;
  const auto bytes = [](const auto& suspect) { return suspect.first; };
  suspects_.emplace_back(verdict.leak->code, trial);
  if (suspects_.size() > tuning::kMostLeakSuspects)
    suspects_.erase(std::ranges::min_element(suspects_, {}, bytes));
}

std::optional<std::string> Leaks::confirm(
    const std::function<Verdict(const Trial&, int32_t options)>& run) {
  std::ranges::sort(suspects_, {}, [](const auto& one) { return work_of(one.second.test()); });
  for (const auto& [bytes, trial] : std::exchange(suspects_, {})) {
    std::shared_ptr<const Stop> leak;
    for (int i = 1; i <= tuning::kRepeatsToProveLeak && (leak || i == 1); ++i) {
      const bool is_last = i == tuning::kRepeatsToProveLeak;
      leak = run(trial, WIRE_MEASURES_LEAK | (is_last ? WIRE_NAMES_BLOCKS : 0)).leak;
    }
    if (!leak) continue;
    const std::vector<std::string> frames = leak->stacks.allocated.own_lines();
    return fmt::format(
        "it leaks about {} bytes each time that an operator is prepared, run and released{}; "
        "unless they fill a pool with a limit, free them by the end of release(). The case is {}",
        leak->code, frames.empty() ? "" : ", allocated in " + frames.front(),
        describe(trial.test()));
  }
  return std::nullopt;
}

}  // namespace quantcheck
