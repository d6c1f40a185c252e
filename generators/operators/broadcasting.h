// BroadcastingGenerator is the base of the generators whose two inputs broadcast against each
// other. Axes are counted from the end here, because that is how broadcasting lines them up.
#pragma once

#include "generators/operators/weightless.h"

namespace quantcheck {

class BroadcastingGenerator : public WeightlessGenerator {
 public:
  // The last `own_axes` axes of each input belong to the operator, and do not broadcast.
  BroadcastingGenerator(Op op, size_t own_axes) : WeightlessGenerator(op), own_axes_(own_axes) {}

  // Lists the output's extents on the axes that broadcast.
  std::vector<Variable> dimensions(const Case& test) const override;
  void add_edits(const Case& test, EditList& list) const override;

 protected:
  // Makes one input or both repeat along some axes. The case has no data yet.
  void draw_broadcast(Random& random, Case& test) const;
  // Sets the extent of each input that does not repeat along the output's axis.
  void set_extent(Case& test, size_t axis, int64_t extent, Keep keep) const override;
  // Gives each input the output's extents on all axes that broadcast.
  void undo_broadcast(Case& test) const;
  // Lists the empty batch, and a corner for each kind of broadcast.
  std::vector<Corner> own_corners() const override;

 private:
  size_t own_axes_;
};

}  // namespace quantcheck
