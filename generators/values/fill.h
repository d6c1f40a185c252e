// Turns an unfilled case into a whole one, by drawing its values, its bias, and an output range
// that shows the results.
#pragma once

#include "generators/random.h"
#include "generators/values/codes.h"
#include "oracle/contract.h"

namespace quantcheck {

// Draws the case's data, and replaces any that it already has. All that select() can see stays the
// same, except that a named activation's bounds may move the input's scale by a power of two. An
// output zero point at 0 or at the middle of the range stays too, and so do a ReLU and the way in
// which each earlier call differs from the last.
void fill(Random& random, const Contract& contract, Case& test);

// Does the work of fill() and then references_of(), but does not compute the sums twice.
std::vector<Reference> fill_and_solve(Random& random, const Contract& contract, Case& test);

// Fills a layer that gets only one set of data. The values are dense and span their range, as a
// network's do, and the output's scale shows the sums. Much of fill()'s data aims at one corner,
// and may hide even a kernel that ignores its input.
void fill_densely(Random& random, const Contract& contract, Case& test);

// This is OperatorGenerator::fill() for a layer.
std::vector<Reference> fill_layer_and_sum(Random& random, const Contract& contract, Case& test);

// Draws the bias and the output's parameters for a layer that has its values, as fill() does. A
// layer with float sums stays as it is.
void draw_bias_and_output(Random& random, Case& test);

// Sets the output to the range of the reference, and the tolerance to match.
void fit_output(Case& test, const Reference& reference, bool symmetric);

// Gives the output a power-of-two scale that keeps the results off the clamps. The zero point stays
// if it leaves room for them.
void refit_output_plainly(Case& test);

}  // namespace quantcheck
