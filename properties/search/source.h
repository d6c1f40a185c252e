// A Source supplies one kind of case to a search.
#pragma once

#include <mutex>

#include "generators/explore/explorer.h"
#include "generators/suites/suites.h"
#include "properties/harness/harness.h"
#include "properties/tuning.h"

namespace quantcheck {

struct Drawn {
  std::shared_ptr<const Solved> solved;
  std::optional<CaseShape> shape;  // The explorer builds on this shape, if there is one.
  bool is_repaired = false;   // True if a model's weights had to change for the kernel's contract.
  bool is_conformed = false;  // See CheckOptions.
};

// A Draw runs on any thread, so it reads nothing that a round changes. `index` numbers the attempt.
using Draw = std::function<std::optional<Drawn>(Random&, const Ask&, int64_t index)>;

struct Source {
  std::function<double()> share;  // The share is 0 while the source has nothing to give.
  std::function<Draw(size_t area)> next;
  std::function<size_t()> areas{};  // If set, the source draws for each of this many areas.
  std::function<double(size_t area)> weight{};  // Without this, the areas have equal parts.
  // The source draws anywhere. The others may well have nothing for a kernel.
  bool is_fresh = false;
  // If set, the source avoids known bugs. The other sources must not, or the share of cases that
  // those bugs exclude would be unknown.
  bool avoids_known = false;
  bool is_large = false;   // A large source's cases get a brief check.
  bool is_repeat = false;  // If set, the cases ran in an earlier run, and are not counted again.
  double usual_cost = 2 * tuning::kSecondsPerCheck;
};

// Returns the sources of an open search: fresh cases, corners, rare pairs, walks, cases near bugs,
// and cases that are large in one respect. The sources borrow all three arguments.
std::vector<Source> open_sources(const Explorer& explorer, const Contract& contract,
                                 const std::vector<Spot>& bugs);

// Solving a large case takes seconds, so the kernels that get the same data share one solution.
struct SuiteCases {
  struct Solution {
    std::mutex mutex;  // Threads that want the same case wait for the first.
    std::shared_ptr<const Solved> solved;
  };

  std::mutex mutex;
  // The key has the case's index, its description, which has the kernel's own arithmetic, and each
  // field of a contract that affects the data.
  std::map<std::tuple<int64_t, std::string, Saturation, bool, bool>, Solution> solutions;
};

// `shared` may be null.
Source suite_source(const Suite& suite, const Contract& contract, SuiteCases* shared);

// A Guide is what `fuzz` adds to a search: further sources, which learn from every case that runs.
class Guide {
 public:
  virtual ~Guide() = default;
  virtual std::vector<Source> sources() = 0;
  // `paths` is the explorer's name for the case's path.
  virtual void learn(const Result& result, const Trace& trace, const std::string& paths,
                     bool is_repeat) = 0;
};

}  // namespace quantcheck
