// Adding to a finding's file, so that nothing in it is lost.
#pragma once

#include "corpus/known.h"

namespace quantcheck {

// `other` is a duplicate of `file`. This adds its kernels, and as variants those of its cases that
// `replay` needs in order to show the bug on them.
void join(CaseFile& file, const CaseFile& other);

// Makes the folder hold `found`, a duplicate of the finding `saved`, and returns the file that
// does.
//
// Other runs may be using the folder, so this takes its lock and joins `found` to the file as it is
// on disk now. A file that someone has edited stays as it is; if it lacks the case, `found` gets a
// file of its own. A finding that is not in the folder yet is saved there. `saved` is brought up to
// date. Throws Error.
std::filesystem::path store_finding(const std::filesystem::path& folder, SavedCase& saved,
                                    const CaseFile& found, bool may_replace_condition);

}  // namespace quantcheck
