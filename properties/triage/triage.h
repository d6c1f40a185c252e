// Triage turns one kernel's failures into findings, one for each bug. It has five steps:
//
//   1. Record the failure on disk, and put it in a queue.                          (waiting.cpp)
//   2. Deflake it: find out whether it repeats always, sometimes, or only after earlier runs.
//                                                                                 (deflake.cpp)
//   3. Shrink it to a small reproducer.                                            (shrink.cpp)
//   4. Deduplicate it against the findings so far, by the key of key.h.       (deduplicate.cpp)
//   5. Diagnose it: find its cause, and the condition under which it shows.      (diagnosis.h)
//
// Triage::triage_one() takes a failure through steps 2 to 5. Most failures are repeats, however.
// One that already has a finding's key is only counted, and needs none of the steps.
//
// These always hold:
//
//   - No step can turn a failing kernel into a passing one. A failure that does not repeat is still
//     reported. The one exception is a timeout after a brief wait, which is no failure until the
//     case has also hung for the full wait.
//   - A record is deleted only once a finding's file stands for it, so a killed run loses nothing.
//   - A failure keeps its signature while it shrinks, and stays outside the scopes of the findings
//     so far. So it cannot turn into one of those.
//   - Diagnosis changes no verdict. If time cuts it short, the key's scope is narrower, and the bug
//     may get a second finding.
//   - In doubt, two failures stay apart. A duplicate costs its reader a minute, but a wrong merge
//     hides a bug.
#pragma once

#include "properties/triage/finding_store.h"
#include "properties/triage/records.h"

namespace quantcheck {

class Triage {
 public:
  // An experiment may meet a failure of another kind, which is called a lead. With `follows_leads`,
  // those are triaged too. Records are written only if there is a folder for them.
  Triage(Harness& harness, const Budget& budget, bool follows_leads,
         std::optional<std::filesystem::path> records = {})
      : harness_(harness),
        budget_(budget),
        follows_leads_(follows_leads),
        records_(harness.kernel(), std::move(records)) {}

  // Records a failure whose signature is new. Unlike add(), this is safe while other lanes run
  // cases, so the failure is on disk before the round ends.
  void record_at_once(const Result& result);
  void add(const Result& result, const std::string& origin = "");
  // Records a failure outside a run, which has no case of its own. A run may yet show it with a
  // case, so it is triaged only after add_held(), and only if no run has shown it.
  void hold(const Result& failed);
  void add_held();
  // Triages waiting failures until those that were duplicates have cost `allowance` in all. In a
  // timed search, every failure counts. The first failure of a signature is always triaged.
  void triage_waiting(double allowance);
  // Adopts a finding of the corpus or of a related kernel, whose case `file` has just failed here.
  // Returns false if this kernel's failure does not have the finding's key after all.
  bool adopt(const Entry& entry, const CaseFile& file, const Result& failed, bool ran_afresh);
  // Counts a finding of an earlier run, which has not failed in this one, toward the limits.
  void count_stored(const Key& key) { stored_.push_back(key); }

  // This gets the first failure of each signature at once, which may be long before its finding.
  std::function<void(const Failure&)> on_first_failure;

  Records& records() { return records_; }
  // Call this once the faults have been saved.
  void remove_settled_records();

  std::deque<Fault>& faults() { return faults_; }
  // Returns the fault whose tested condition a case without data meets, or null.
  const Fault* expecting(const Subject& unfilled) const;
  bool has_hang() const;
  // This runs nothing. It returns a finding for each signature whose failures are all still
  // waiting.
  std::vector<Finding> conclude();

 private:
  struct WaitingFailure {
    Result result;
    std::string origin;
    int64_t cases_so_far;
    std::filesystem::path record;
  };
  struct FailureQueue {
    std::deque<WaitingFailure> failures;
    double charge = 0;
    bool is_postponed = false;  // There was no time to try its first failure again.
  };
  enum class Conclusion : uint8_t { new_finding, nothing_new, postponed };

  FailureQueue* next_queue(double allowance);
  Experiments experiments_on(const Result& failed);
  Conclusion triage_one(const WaitingFailure& waiting, Experiments& experiments);
  void keep(Fault fault, const Result* as_found);

  size_t count_findings(const Signature& signature, std::optional<Key::Repeats> repeats = {}) const;
  bool has_signature(const Signature& signature) const;
  bool has_room_for(const Signature& signature) const;
  Fault* find_explanation(const Result& failed);
  bool count_if_explained(const Result& failed);
  bool is_duplicate(const Reproducer& shrunk, Experiments& experiments);
  bool widens(Fault& fault, const Trial& failing, Experiments& experiments);

  Harness& harness_;
  const Budget& budget_;
  bool follows_leads_;
  Records records_;
  std::deque<Fault> faults_;
  std::vector<Key> stored_;
  std::map<Signature, WaitingFailure> held_;
  std::map<std::pair<Signature, size_t>, FailureQueue> queues_;
  std::mutex mutex_;
  std::set<Signature> recorded_;
  std::vector<Result> leads_;  // The current experiments have met these, one for each signature.
  double spent_ = 0;
  double fruitless_ = 0;  // The cost of the failures that were duplicates.
};

// These are for the one case that a command was given. examine() diagnoses the case as it is.
Fault examine(Harness& harness, const Result& failed, const CaseFile& file);
Fault shrink_and_examine(Harness& harness, const Result& failed);
TestedCondition try_condition(Harness& harness, const Result& failed, const CaseFile& file,
                              const std::string& text);

}  // namespace quantcheck
