// These functions add to a finding's file without losing anything that it holds.
#pragma once

#include "corpus/known.h"
#include "corpus/store.h"

namespace quantcheck {

// `other` is a duplicate of `file`. This adds the kernels of `other` to `file`. It also adds, as
// variants, the cases that `replay` needs in order to show the bug on those kernels.
void join(CaseFile& file, const CaseFile& other);

// Saves `found`, a duplicate of the finding `saved`, in the locked folder. Returns the file that
// holds it.
//
// Other runs may have used the folder, so this joins `found` to the file as it is on disk now. A
// file that someone has edited stays as it is; if it lacks the case, `found` gets a file of its
// own. A finding that is not in the folder yet is saved there. `saved` is brought up to date.
// Throws Error.
std::filesystem::path store_finding(const FolderLock& lock, SavedCase& saved, const CaseFile& found,
                                    bool may_replace_condition);

}  // namespace quantcheck
