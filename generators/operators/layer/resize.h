// Changes the shapes of a layer, and keeps as much of its data as it can.
#pragma once

#include "generators/edits/edits.h"

namespace quantcheck {

// Gives the layer a new geometry, and cuts or repeats the data to fit. SAME padding is recomputed,
// unless the pads are what changes. A case that would grow out of all proportion stays as it is,
// because one changed attribute can ask for an image of gigabytes.
// The depth is rounded up to whole superblocks.
void resize(Case& test, Geometry geometry, Keep keep = Keep::start);

// Changes the layer's geometry, makes the rest of the geometry fit, and resizes the layer.
void change_geometry(Case& test, Keep keep, const std::function<void(Geometry&)>& change);

// Only an axis with size 1 and kernel 1 can be removed. An inserted axis has size 1 and kernel 1.
void remove_axis(Case& test, int axis);
void insert_axis(Case& test, int axis);

// A Dimension is one integer of a geometry, under the name of its feature.
struct Dimension {
  std::string name;
  int64_t Geometry::* whole = nullptr;
  int64_t Axis::* part = nullptr;
  int axis = 0;
  int64_t least = 1;

  bool is_extent() const { return whole != nullptr || part == &Axis::size; }
  int64_t& in(Geometry& g) const { return whole != nullptr ? g.*whole : g.axes[axis].*part; }
};

std::vector<Dimension> dimensions_of(const Geometry& geometry);

}  // namespace quantcheck
