// The known findings that concern one kernel.
//
// A known finding excuses a failure if the case meets its condition and the failure is like its
// own. A finding is active until a retest withdraws it, because its own case now passes.
#pragma once

#include <deque>
#include <map>

#include "corpus/known.h"
#include "properties/check/trial.h"
#include "properties/check/verdict.h"

namespace quantcheck {

// What has become of a finding on one kernel. retest.h decides that.
struct Standing {
  enum class State : uint8_t {
    open,    // The bug still shows, or nothing could be found out.
    passes,  // The bug does not show, but that proves no fix.
    fixed
  };

  State state = State::open;
  std::string doubt;        // Why the finding does not count as fixed.
  bool has_passed = false;  // Its reproducer has passed every time.
};

class KnownFindings {
 public:
  using List = std::vector<const KnownFinding*>;

  explicit KnownFindings(std::string kernel) : kernel_(std::move(kernel)) {}

  // Returns this list's copy of the finding, or null if the finding does not concern the kernel.
  // One file has one copy, however often it is added.
  const KnownFinding* add(const KnownFinding& known);
  void withdraw(const KnownFinding& known) { std::erase(active_, &known); }

  const List& active() const { return active_; }
  // Returns the active findings whose condition some call of the case meets.
  List met_by(const Trial& trial, const KnownFinding* ignored = nullptr) const;
  bool cover(const Subject& subject) const;

  // retest.h keeps its results here, so that it tests each finding only once.
  std::map<const KnownFinding*, Standing> standings;

 private:
  std::string kernel_;
  std::deque<KnownFinding> all_;
  List active_;
};

// Returns the first of the findings that excuses the failure, or null.
const KnownFinding* find_excuse(const KnownFindings::List& findings, const Failure& failure);

}  // namespace quantcheck
