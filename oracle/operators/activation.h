// Gives the real functions of the activations, for the generator to fit an output to them.
#pragma once

#include "oracle/case.h"

namespace quantcheck {

double activation_of(const Case& test, double x);

}  // namespace quantcheck
