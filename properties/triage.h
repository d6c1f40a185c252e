// Turns one kernel's failures into few findings: one per fault, as nearly as it can tell.
#pragma once

#include <map>
#include <tuple>
#include <unordered_set>
#include <utility>
#include <vector>

#include "properties/finding.h"
#include "properties/leads.h"
#include "properties/rations.h"

namespace quantcheck {

// Whether a search should leave out the cases that meet the finding's condition.
bool is_worth_avoiding(const Finding& finding, bool only_hangs);

enum class Haste : uint8_t {
  none,
  // Fewer and cheaper runs. A failure is let go if it needs the same as a finding on its path, and
  // that includes threads or a layout.
  brief,
  // So is any other that needs the same.
  only_if_apart,
  // The path fails so often that each further finding would be one more face of the same faults.
  only_if_few
};

class Triage {
 public:
  Triage(Worker& worker, const KnownSet& known, const std::atomic<bool>* interrupted)
      : worker_(worker), known_(known), interrupted_(interrupted) {}

  // For each shrink, search for a cause and survey.
  void limit_stages_to(Duration limit) { stage_limit_ = limit; }

  // The finding if the failure is a new one.
  Finding* add(const Result& failed, int64_t cases_so_far, Haste haste = Haste::none);

  // Tries a finding of a related kernel. The finding if this one has that fault too.
  Finding* take_over(const Finding& theirs, int64_t cases_so_far);

  // A failure that the calls above met by the way, of a kind that no finding has on its path.
  std::optional<Result> take_lead();

  // A case that meets a finding's condition without what the finding needs, and passes, narrows it.
  bool would_learn_from_pass(const Trial& trial) const;
  void learn_from_pass(const Trial& trial);

  // Takes on a case that was shrunk in an earlier run. Nothing if it no longer fails.
  // `cause` is what was named then, from more evidence than the shrunk case gives.
  Finding* adopt(const Case& test, std::optional<Cause> cause = std::nullopt);

  // Those confirmed so far. Valid until the next finding is made.
  std::vector<Finding*> findings();

  // Whether the case would only repeat a crash or a hang. Safe between calls of add().
  bool steps_around(const Trial& trial, bool only_hangs) const;

  // Whether an outline would fail as a finding does, as far as that can be told without its data.
  bool expects_failure(const Subject& outline) const;

  // Then a path with several findings of a failure's kind gets more only if they need other things.
  bool is_full() const;
  static constexpr const char* kFullWarning =
      "with this many findings, some failures were not shrunk; mend these first";
  int64_t unconfirmed() const { return unconfirmed_; }
  int64_t only_slow() const { return only_slow_; }
  // The failure that add() last could not confirm, if it is worth keeping.
  std::optional<Finding> take_unconfirmed() { return std::exchange(last_unconfirmed_, {}); }

  // If no failure could be confirmed, the first one stands as a finding that is not reproducible:
  // the kernel did fail, whether through a race or through damage from an earlier case.
  std::vector<Finding> take_findings();

 private:
  struct Entry {
    Finding finding;
    Condition region;

    int corrections = 0;
    int64_t surprises = 0;  // Cases that were expected to fail, and passed.

    void relearn();
    bool has_needs(const Trial& trial) const;
    bool has_path_and_kind_of(const Result& failed) const;
    bool has_path_kind_and_needs_of(const Result& failed) const;
    bool expects_failure(const Subject& subject) const;
    bool is_too_wide_for(const Trial& passing) const;
  };

  // To the findings of a failure's path and kind.
  enum class Likeness : uint8_t { none, in_needs, close };

  // Of one path and kind.
  struct Sketches {
    std::unordered_set<Needs> seen;
    SketchRation ration;
  };

  int64_t count_with_path_and_kind_of(const Result& failed) const;
  bool is_crowded_on(const Result& failed) const;
  bool is_only_slow(const Result& failed);
  Entry* find_explanation(const Result& failed);
  Entry* find_same_fault(const Finding& finding);
  bool repeats_large_crashes(const Trial& trial, const Failure& failure) const;
  bool is_likely_a_duplicate(const Result& failed, const Failure& failure, Haste haste);
  Likeness likeness_of(const Result& failed) const;
  Experiments experiments_for_a_stage() const;
  // They stay clear of the findings so far.
  Experiments experiments_apart(const Failure& studied);
  void note_unconfirmed(const Trial& trial, const Failure& failure, int64_t cases_so_far);
  Finding* merge_or_keep(Finding finding, Entry* same, int64_t cases_so_far);
  Finding* keep(Finding finding);

  Worker& worker_;
  const KnownSet& known_;
  const std::atomic<bool>* interrupted_;
  std::vector<Entry> entries_;
  Leads leads_;
  std::optional<Finding> first_unconfirmed_;
  std::optional<Finding> last_unconfirmed_;
  int64_t unconfirmed_ = 0;
  int64_t only_slow_ = 0;
  // By path, kind and likeness to a finding, so that a common fault does not use up a rare one's.
  std::map<std::tuple<std::string, Kind, Likeness>, ShrinkRation> rations_;
  std::map<std::pair<std::string, Kind>, Sketches> sketches_;
  std::optional<Duration> stage_limit_;
};

}  // namespace quantcheck
