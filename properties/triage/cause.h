// Finds the cause of a failure, by running experiments that choose among the hypotheses.
#pragma once

#include "properties/triage/experiments.h"

namespace quantcheck {

// Returns the one hypothesis whose model predicts the shrunk failure and failures on fresh data.
// Returns null if no model does, or if the models of two causes cannot be told apart. `unshrunk`
// supplies a larger shape to test them on.
const Hypothesis* find_cause(Experiments& experiments, const Result& shrunk, const Case& unshrunk);

// Finds the cause from one run alone. The run must have many wrong outputs, to rule out luck.
const Hypothesis* find_cause(const Observation& seen);

}  // namespace quantcheck
