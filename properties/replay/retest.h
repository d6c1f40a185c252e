// Decides whether a finding has been fixed.
//
// One pass of its reproducer proves little: the bug may depend on what memory holds, the CPU may
// have sent the case down another path, or the fix may cover just that case. A finding is fixed if
//
//   1. its reproducer passes again and again, in new processes and between other cases,
//   2. it takes the path on which it failed, and
//   3. new cases inside its condition do not fail in that way either.
//
// A known finding keeps its excuse while its own bug still shows: on the reproducer, on the same
// shape with new data, or inside the condition that was learnt for it. A user's `where` may be
// wider than that, and a failure in the rest of it is another bug once this one is gone. A variant
// in the file that fails although the reproducer passes is another bug too.
#pragma once

#include "properties/harness/harness.h"

namespace quantcheck {

// Returns the vendor, family and model of this machine's CPU, such as "AuthenticAMD-26-2". It is
// empty where Linux does not list them.
const std::string& cpu_name();

// `file` is one case of a saved finding. `known` is null unless the finding is known. The runs that
// failed are added to `failures`.
Standing retest(Harness& harness, const CaseFile& file, const KnownFinding* known, const How& how,
                std::vector<Result>& failures);

// Retests one of the harness's known findings, once, and withdraws it if its reproducer passes.
const Standing& standing_of(Harness& harness, const KnownFinding& known, const How& how = {});

// Before a search, this settles each known finding and runs all its cases. A case that is not
// run gets the state `known`.
std::vector<Result> try_known(Harness& harness, const How& how = {});

// Runs a saved case, even one that is known to crash. A known finding excuses the failure only if
// that finding's own bug still shows.
Result run_saved(Harness& harness, const Trial& trial, const Setup& setup);

}  // namespace quantcheck
