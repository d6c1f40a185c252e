// One fault of one kernel, as triage holds it; and the file and the report's record made from it.
#pragma once

#include "properties/triage/diagnosis.h"

namespace quantcheck {

struct Fault {
  Specimen specimen;
  Diagnosis diagnosis;
  std::vector<CaseFile> variants;  // Failures that may be this fault, or another.
  std::optional<Result> as_found;
  std::string origin;  // The layer of a model that it was found in.
  int64_t cases_until_found = 0;
  int64_t duplicates = 0;
  std::optional<size_t> entry;  // In the casebook.
  bool has_changed = true;      // Since it was last entered there.
};

CaseFile file_of(const Fault& fault, const KernelIdentity& kernel);

// Just what a failure says by itself.
Finding finding_of(const Case& test, const Failure& failure, const std::string& path);
// Less the file, and the command that replays it.
Finding finding_of(const Fault& fault);
// What a file alone can say.
Finding finding_of(const SavedCase& saved, const ReplayLine& replay_line);
Lines describe_variants(const CaseFile& file);

}  // namespace quantcheck
