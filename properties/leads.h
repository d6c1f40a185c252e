// Failures of another kind that come up while one is shrunk or diagnosed. Faults cluster, so these
// may be rare ones that the search would not meet by itself.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "properties/experiment.h"

namespace quantcheck {

class Leads {
 public:
  // Only the first of a path, kind and site is ever kept, so two faults cannot lead to each other
  // without end.
  void note(const Failure& studied, const Result& met) {
    const std::optional<Failure>& failure = met.verdict.failure;
    if (failure && !is_same_family(studied, *failure) &&
        seen_.emplace(met.trial.path(), failure->kind, failure->site).second)
      waiting_.push_back(met);
  }

  std::optional<Result> take() {
    if (waiting_.empty()) return std::nullopt;
    Result lead = std::move(waiting_.back());
    waiting_.pop_back();
    return lead;
  }

 private:
  std::set<std::tuple<std::string, Kind, std::string>> seen_;
  std::vector<Result> waiting_;
};

}  // namespace quantcheck
