// Declares the parts of the layers' generator that have files of their own. layer.cpp puts them
// together.
#pragma once

#include "generators/generator.h"

namespace quantcheck {

std::span<const Corner> layer_corners();

void add_layer_edits(const Case& test, EditList& list);

// These are OperatorGenerator::cut_boldly() and cut().
void cut_layer_boldly(Shrinker& shrinker);
void cut_layer(Shrinker& shrinker);

Case draw_unfilled_layer(Random& random, const CaseShape& given, const Contract& contract);

// Grows one of the working sets that kernels keep in a cache to between 128 KiB and 2 MiB: the
// image, the rows under a line of outputs, the weights or the sums. The window, the kind of
// grouping and the remainders of the channels stay. Returns nullopt if the result would take too
// much work, or over 8 MiB.
std::optional<Geometry> outgrow_cache(Random& random, Geometry geometry);

// Takes one dimension, or a product of two, just past 2^8, 2^15 or 2^16. The other extents become
// small, so the layer takes little work.
std::optional<Geometry> pass_narrow_limit(Random& random, Geometry geometry);

}  // namespace quantcheck
