// Dimensions for conv and FC: random ones, those of real networks, and small changes to either.
#pragma once

#include "generators/random.h"
#include "oracle/operators/geometry.h"

namespace quantcheck {

inline int64_t image_bytes(const Geometry& g) { return g.input_pixels() * g.input_channels(); }

// At or next to the edge of a register tile or a cache block, up to about `limit`.
int64_t draw_edge_extent(Random& random, int64_t limit);

// Each feature is on or off for the whole case, and at most one dimension is large, as a rule.
Geometry draw_geometry(Random& random, Op op, int rank);

// Stems, pointwise, depthwise, grouped, dilated and upsampling layers, on small images.
Geometry draw_network_layer(Random& random, Op op, int rank);

// A network's first conv, on an RGB image.
Geometry draw_stem(Random& random, int rank);

// Changes one dimension, or a few that fast paths tie together.
void mutate_geometry(Random& random, Geometry& geometry);

// Takes about that share of the donor's dimensions, those of one kind on every axis together.
void blend_geometry(Random& random, const Geometry& donor, double share, Geometry& geometry);

// Grows the image until the kernel fits, and drops what the operator cannot have.
void fix_geometry(Geometry& geometry);

// The input size that gives this output size, or the nearest one that exists.
int64_t size_for_output(const Axis& axis, Op op, int64_t output);

// What a layer costs to test, in multiply-adds.
double effort(const Geometry& g);
inline constexpr double kMostOrdinaryEffort = 3e6;

// Halves dimensions until the case is cheap; the bound itself is drawn, so a few cases stay large.
void limit_work(Random& random, Geometry& geometry);

}  // namespace quantcheck
