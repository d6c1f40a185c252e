// Where a search's cases come from.
#pragma once

#include "generators/explore/explorer.h"
#include "generators/suites/suites.h"
#include "properties/harness/harness.h"
#include "properties/search/suite_cases.h"
#include "properties/tuning.h"

namespace quantcheck {

struct Drawn {
  std::shared_ptr<const Solved> solved;
  std::optional<CaseShape> shape;  // For the explorer to build on.
  bool is_repaired = false;        // A model's weights had to change for the kernel's contract.
  bool is_conformed = false;       // See CheckOptions.
};

// Runs on any thread, so it reads nothing that a round changes. `index` numbers the attempt.
using Draw = std::function<std::optional<Drawn>(Random&, const Ask&, int64_t index)>;

struct Source {
  std::function<double()> share;  // 0 while it has nothing to give.
  std::function<Draw(size_t area)> next;
  bool is_for_each_area = false;
  bool avoids_known = false;  // Others must not, or the share that is excluded would be unknown.
  bool is_large = false;      // Its cases get a brief check.
  bool is_repeat = false;     // Its cases ran in an earlier run, and are not counted again.
  double usual_cost = 2 * tuning::kSecondsPerCheck;
};

// Fresh cases, corners, walks, the neighbours of faults, and cases that are large in one respect.
// It borrows the explorer and the spots.
std::vector<Source> open_sources(const Explorer& explorer, const Contract& contract,
                                 const std::vector<Spot>& faults);

// `shared` may be null.
Source suite_source(const Suite& suite, const Contract& contract, SuiteCases* shared);

// What `fuzz` adds to a search: further sources, which learn from every case that runs.
class Guide {
 public:
  virtual ~Guide() = default;
  virtual std::vector<Source> sources() = 0;
  // `paths` is the explorer's name for the case's path.
  virtual void learn(const Result& result, const Trace& trace, const std::string& paths,
                     bool is_repeat) = 0;
};

}  // namespace quantcheck
