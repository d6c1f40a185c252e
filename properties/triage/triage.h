// Turns one kernel's failures into findings, in five steps:
//
//   1. Record the failure on disk. From then on nothing can lose it, not even a kill: the record
//      goes only once a finding's file stands for it.
//   2. Deflake it: find out whether it repeats alone, by chance, or only after earlier calls.
//   3. Shrink it. It keeps its signature and stays outside the scopes of the findings so far, so
//      that it cannot turn into one of those.
//   4. Deduplicate it, by the key that key.h defines.
//   5. Diagnose it. This gives the key its cause and its scope. If time cuts it short, the key is
//      narrower and the bug may get a second finding, but no verdict changes.
//
// Most failures are repeats. One that already has a finding's key is counted and needs none of
// these steps. The others wait in short queues, one for each signature and group of paths. A queue
// is charged for what its failures cost, and the least charged goes next, so a common bug cannot
// crowd out a rare one.
#pragma once

#include "properties/triage/finding_store.h"
#include "properties/triage/records.h"

namespace quantcheck {

class Triage {
 public:
  // Failures that triage meets by the way wait their turn too, if `follows_leads`.
  Triage(Harness& harness, const Budget& budget, bool follows_leads,
         std::optional<std::filesystem::path> records = {})
      : harness_(harness),
        budget_(budget),
        follows_leads_(follows_leads),
        records_(harness.kernel(), std::move(records)) {}

  // Records a failure of a signature that the kernel has not had yet. Unlike add(), it is safe
  // while other lanes run cases, so that the failure need not wait for them.
  void record_at_once(const Result& result);
  void add(const Result& result, const std::string& origin = "");
  // Records a stray failure, which has no case of its own. A run may yet show it with one, so it is
  // triaged only after add_held(), and only if none has.
  void hold(const Result& stray);
  void add_held();
  // Goes on while failures that turn out to be duplicates have cost less than `allowance` in all.
  // The first failure of a signature is always triaged.
  void triage_waiting(double allowance);
  // Takes on a finding of the corpus or of a related kernel, whose case `file` has just failed.
  // False if this kernel's failure does not have the finding's key after all.
  bool take_on(const Entry& entry, const CaseFile& file, const Result& failed, bool ran_afresh);
  // Counts a finding of an earlier run, which has not failed in this one, toward the limits.
  void count_stored(const Key& key) { stored_.push_back(key); }

  // Gets the first failure of each signature as it is added, which may be long before its finding.
  std::function<void(const Failure&)> on_first_failure;

  Records& records() { return records_; }
  // To be called once the faults have been saved.
  void remove_settled_records();

  std::deque<Fault>& faults() { return faults_; }
  // The fault in whose tested condition an outline lies.
  const Fault* expecting(const Subject& unfilled) const;
  bool has_hang() const;
  // Runs nothing. Returns a finding for each signature whose failures are all still waiting.
  std::vector<Finding> conclude();

 private:
  struct Waiting {
    Result result;
    std::string origin;
    int64_t cases_so_far;
    std::filesystem::path record;
  };
  struct Queue {
    std::deque<Waiting> failures;
    double charge = 0;
    bool is_postponed = false;  // Its first failure has had no time to be tried again.
  };
  enum class Look : uint8_t { new_finding, nothing_new, postponed };

  size_t count_findings(const Signature& signature, std::optional<Key::Repeats> repeats = {}) const;
  bool has_signature(const Signature& signature) const;
  bool has_room_for(const Signature& signature) const;
  Fault* find_explanation(const Result& failed);
  Experiments experiments_on(const Failure& failure);
  Queue* next_queue(double allowance);
  Look look_into(const Waiting& waiting, Experiments& experiments);
  Result without_bystander(const Result& failed, Experiments& experiments);
  bool is_duplicate(const Reproducer& shrunk, Experiments& experiments);
  bool widens(Fault& fault, const Reproducer& shrunk, Experiments& experiments);
  bool is_proven(Reproducer& reproducer, const Reproducer& unshrunk, Experiments& experiments);
  void keep(Fault fault, const Result* as_found);

  Harness& harness_;
  const Budget& budget_;
  bool follows_leads_;
  Records records_;
  std::deque<Fault> faults_;
  std::vector<Key> stored_;
  std::map<Signature, Waiting> held_;
  std::map<std::pair<Signature, size_t>, Queue> queues_;
  std::mutex mutex_;
  std::set<Signature> recorded_;
  std::vector<Result> leads_;  // One for each signature that the current look has met.
  double fruitless_ = 0;
};

// For the one case that a command was given. Each diagnoses it, as it is or shrunk.
Fault examine(Harness& harness, const Result& failed, const CaseFile& file);
Fault shrink_and_examine(Harness& harness, const Result& failed);
TestedCondition try_condition(Harness& harness, const Result& failed, const CaseFile& file,
                              const std::string& text);

}  // namespace quantcheck
