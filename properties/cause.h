// Choosing among the hypotheses, by experiment.
#pragma once

#include "properties/experiment.h"

namespace quantcheck {

// The one cause whose model predicts the shrunk failure and failures on fresh data. Null if no
// model does, or if models of two causes cannot be told apart. `unshrunk` lends a larger shape.
// One that is `established` by a related kernel or an earlier run need only fit fresh data here.
const Hypothesis* find_cause(const Experiments& experiments, const Result& shrunk,
                             const Case& unshrunk, const Hypothesis* established);

}  // namespace quantcheck
