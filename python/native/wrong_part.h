// Simulating every cause on a real network's layer would take minutes, so causes are tried on a
// small part of it.
#pragma once

#include "properties/triage/hypothesis.h"

namespace quantcheck::python {

// Halves the dimensions whose outputs do not depend on each other, and keeps a half that has wrong
// outputs. Returns nothing if that leaves the case too large.
std::optional<Observation> small_wrong_part(Observation seen);

}  // namespace quantcheck::python
