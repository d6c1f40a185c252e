// A Fault is one bug of one kernel, with all that triage has learnt about it. The case file and the
// report's Finding are made from it.
#pragma once

#include "generators/explore/resample.h"
#include "properties/triage/diagnosis.h"
#include "properties/triage/key.h"

namespace quantcheck {

// What a report shows of a failure as it was found. The failure itself may take many megabytes.
struct Sighting {
  int64_t values = 0;
  std::string case_text;  // This is empty unless the case was shrunk.
  std::string failure;
  std::string location;  // Where the wrong outputs lie.
  ErrorMap map;
};
// The failure must be in the last call of `found`.
Sighting sighting_of(const Result& found, const Case& shrunk);

struct Fault {
  Reproducer reproducer;
  Diagnosis diagnosis;
  Key key;
  std::optional<Sighting> as_found;
  std::optional<Spot> spot;  // The search draws further cases near this.
  std::string origin;        // The layer of a model in which the bug was found.
  int64_t cases_until_found = 0;
  int64_t duplicates = 0;
  std::optional<size_t> entry;  // The number of its entry in the finding store.
  std::filesystem::path file;   // Where the store has saved it.
  bool has_changed = true;      // The store does not have its latest state.
};

CaseFile file_of(const Fault& fault, const KernelIdentity& kernel);

// This finding has only what the failure says by itself, with no diagnosis.
Finding finding_of(const Case& test, const Failure& failure, const std::string& path);
void add_stacks(const Stacks& stacks, Finding& finding);
// This finding lacks the file, and the command that replays it.
Finding finding_of(const Fault& fault);
// Returns the failure that a file describes. It has no outputs.
Failure failure_in(const CaseFile& file);
// This finding has only what the file says. Nothing runs.
Finding finding_of(const SavedCase& saved, const ReplayLine& replay_line);
Lines describe_variants(const CaseFile& file);

}  // namespace quantcheck
