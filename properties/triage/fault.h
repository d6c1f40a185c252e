// One fault of one kernel, as triage holds it; and the file and the report's record made from it.
#pragma once

#include "generators/explore/resample.h"
#include "properties/triage/diagnosis.h"
#include "properties/triage/key.h"

namespace quantcheck {

// What a report shows of a failure as it was found. The failure itself may take many megabytes.
struct Sighting {
  int64_t values = 0;
  std::string case_text;  // Empty unless the case was shrunk.
  std::string failure;
  std::string location;  // Of the wrong outputs.
  ErrorMap map;
};
Sighting sighting_of(const Result& found, const Case& shrunk);

struct Fault {
  Reproducer reproducer;
  Diagnosis diagnosis;
  Key key;
  std::optional<Sighting> as_found;
  std::optional<Spot> spot;  // Where to search for its neighbours.
  std::string origin;        // The layer of a model that it was found in.
  int64_t cases_until_found = 0;
  int64_t duplicates = 0;
  std::optional<size_t> entry;  // In the casebook,
  std::filesystem::path file;   // which has saved it here.
  bool has_changed = true;      // Since it was last entered there.
};

CaseFile file_of(const Fault& fault, const KernelIdentity& kernel);

// Just what a failure says by itself.
Finding finding_of(const Case& test, const Failure& failure, const std::string& path);
void add_stacks(const Stacks& stacks, Finding& finding);
// Less the file, and the command that replays it.
Finding finding_of(const Fault& fault);
// The failure that a file describes, less its outputs.
Failure failure_in(const CaseFile& file);
// What a file alone can say.
Finding finding_of(const SavedCase& saved, const ReplayLine& replay_line);
Lines describe_variants(const CaseFile& file);

}  // namespace quantcheck
