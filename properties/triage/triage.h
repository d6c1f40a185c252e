// Turns one kernel's failures into few faults, and throws none away unseen.
//
// A failure that a fault explains is counted as its duplicate. Any other waits for a look: it is
// reproduced, shrunk clear of the faults so far, and diagnosed. It then is a duplicate after all, a
// variant of a fault, or a new one. Looks that find nothing new are charged to their signature and
// path, the least charged goes next, and what is left waiting in the end is counted.
#pragma once

#include "properties/triage/casebook.h"
#include "properties/triage/sameness.h"

namespace quantcheck {

class Triage {
 public:
  // Failures that a look meets by the way wait their turn too, if `follows_leads`.
  Triage(Harness& harness, const Budget& budget, bool follows_leads)
      : harness_(harness), budget_(budget), follows_leads_(follows_leads) {}

  void add(const Result& result, const std::string& origin = "");
  // While fruitless looks have cost less than `allowance` in all. The first failure of a signature
  // always gets its look.
  void look_into_waiting(double allowance);
  // Runs a fault of the corpus or of a related kernel, and takes it on if this kernel has it.
  void try_entry(const Entry& entry);
  void try_left_over(const SavedCase& saved);

  std::deque<Fault>& faults() { return faults_; }
  // The fault in whose tested condition an outline lies, if most cases there fail.
  const Fault* expecting(const Subject& outline) const;
  bool has_hang() const;
  // Runs nothing. A failure that still waits is counted or, if no fault has its signature, becomes
  // one as it stands.
  void conclude();

 private:
  struct Waiting {
    Result result;
    std::string origin;
    int64_t cases_so_far;
  };
  struct Queue {
    std::deque<Waiting> failures;
    double charge = 0;
  };

  bool has_signature(const Signature& signature) const;
  Fault* find_explanation(const Result& failed, bool may_be_loose = false);
  Fault* find_by_file(const CaseFile& file, Sameness least);
  Experiments experiments_on(const Failure& failure);
  Result without_bystander(const Result& failed, Experiments& experiments);
  bool look_into(const Waiting& waiting, Experiments& experiments);
  bool widens(Fault& fault, const Result& failed, Experiments& experiments);
  bool joins_a_fault(Fault& fresh, Experiments& experiments);
  bool is_proven(Specimen& specimen, const Specimen& unshrunk, Experiments& experiments);
  void add_variant(Fault& fault, const Fault& other);

  Harness& harness_;
  const Budget& budget_;
  bool follows_leads_;
  std::deque<Fault> faults_;
  std::map<std::pair<Signature, std::string>, Queue> queues_;  // By signature and path.
  std::vector<Result> leads_;  // One for each signature that the current look has met.
  double fruitless_ = 0;
};

// For the one case that a command was given. Each diagnoses it, as it is or shrunk.
Fault examine(Harness& harness, const Result& failed, const CaseFile& file);
Fault shrink_and_examine(Harness& harness, const Result& failed);
TestedCondition try_condition(Harness& harness, const Result& failed, const CaseFile& file,
                              const std::string& text);

}  // namespace quantcheck
