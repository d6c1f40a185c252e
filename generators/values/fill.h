// From an outline to a whole case: values, bias, and an output range that shows them.
#pragma once

#include "generators/random.h"
#include "generators/values/codes.h"
#include "oracle/contract.h"

namespace quantcheck {

// Keeps all that select() can see, except that a named activation's bounds may move the input's
// scale by a power of two. It also keeps an output zero point of 0 or of the middle of the range, a
// ReLU, and how each earlier call differs from the last. Works on a whole case too.
void fill(Random& random, const Contract& contract, Case& test);

// fill(), and then references_of() without working out the sums again.
std::vector<Reference> fill_and_solve(Random& random, const Contract& contract, Case& test);

// For a layer that gets only one set of data. The values are dense and span their range, as a
// network's do, and the output's scale shows the sums. Much of fill()'s data aims at one corner,
// and may hide even a kernel that ignores its input.
void fill_densely(Random& random, const Contract& contract, Case& test);

// The part of fill() that follows the values of integer sums.
void draw_bias_and_output(Random& random, Case& test);

// Sets the output to the range of the reference, and the tolerance to match.
void fit_output(Case& test, const Reference& reference, bool symmetric);

// A power-of-two scale that keeps the outputs off the clamps, with the zero point kept if it can
// be.
void refit_output_plainly(Case& test);

}  // namespace quantcheck
