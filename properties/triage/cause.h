// Choosing among the hypotheses, by experiment.
#pragma once

#include "properties/triage/experiments.h"

namespace quantcheck {

// The one cause whose model predicts the shrunk failure and failures on fresh data. Null if no
// model does, or if models of two causes cannot be told apart. `unshrunk` lends a larger shape.
const Hypothesis* find_cause(Experiments& experiments, const Result& shrunk, const Case& unshrunk);

// From one run alone, which must have many wrong outputs to rule out luck.
const Hypothesis* find_cause(const Observation& seen);

}  // namespace quantcheck
