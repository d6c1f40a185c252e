// Whether two findings are one fault, from their files alone. The search, the corpus and `merge`
// all ask this.
#pragma once

#include "corpus/case_file.h"

namespace quantcheck {

// A failure that is maybe the same is kept as a variant.
enum class Sameness : uint8_t { different, maybe, same };

// Of `other`'s own case, against that of `file` and each of its variants.
Sameness sameness(const CaseFile& file, const CaseFile& other);

// "onednn" for onednn/v3-avx2-u8. A fault is one finding across the kernels of a library.
std::string library_of(const std::string& kernel);

// Adds `other` and its variants to those of `file`, but for what that has already. False if some
// found no room.
bool add_as_variants(CaseFile& file, CaseFile other);

// That, and the other's kernels.
bool join(CaseFile& file, const CaseFile& other);

}  // namespace quantcheck
