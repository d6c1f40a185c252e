// Draws and changes the dimensions of a layer, either at random or as real networks have them.
#pragma once

#include "generators/case_shape.h"

namespace quantcheck {

inline int64_t image_bytes(const Geometry& g) { return g.input_pixels() * g.input_channels(); }

// Draws a random layer. Each feature is on or off for the whole layer, and usually at most one
// dimension is large.
Geometry draw_geometry(Random& random, Op op, int rank);

// Draws a stem, or a pointwise, depthwise, grouped, dilated or upsampling layer, on a small image.
Geometry draw_network_layer(Random& random, Op op, int rank);

// Draws a stem, which is a network's first conv, on an RGB image.
Geometry draw_stem(Random& random, int rank);

// Changes one dimension, or a few that fast paths tie together.
void mutate_geometry(Random& random, Geometry& geometry);

// Gives one dimension a small value, or one that is related to another dimension.
void change_one_size(Random& random, Geometry& geometry);

// Copies about `share` of the donor's dimensions. A dimension such as the stride is copied on every
// axis or on none.
void blend_geometry(Random& random, const Geometry& donor, double share, Geometry& geometry);

// Grows the image until the kernel fits, and drops what the operator cannot have.
void fix_geometry(Geometry& geometry);

// Returns the input size that gives this output size, or the nearest output size that is possible.
int64_t size_for_output(const Axis& axis, Op op, int64_t output);

// Estimates the cost of testing a layer, in multiply-adds.
double effort(const Geometry& g);

// Halves dimensions until the case is cheap. The bound on work is random, so a few cases stay
// large.
void limit_work(Random& random, Geometry& geometry);

}  // namespace quantcheck
