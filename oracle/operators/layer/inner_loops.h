// These are the oracle's inner loops, which are built once for each instruction set. This interface
// passes only plain data, so that no build shares an inline function with another.
#pragma once

#include <cstdint>

namespace quantcheck {

// A Tile describes the work for a run of output rows.
struct Tile {
  const int32_t* input;
  int32_t zero_point;
  const double* weights;  // The zero points have been subtracted.
  // This gives the input pixel for each row and tap. It is negative in the padding.
  const int64_t* sources;
  int64_t rows;
  int64_t taps;
  int64_t groups;
  int64_t group_inputs;
  int64_t group_outputs;
  int64_t lane_stride;  // across_groups() finds the weights' rows of groups this far apart.
  double* patches;      // This scratch space holds one group's operands for every row.
  double* sums;         // The caller sets these to zero.
};

struct InnerLoops {
  const char* isa;
  // Computes result[rows][outputs] = left[rows][depth] x right[outputs][depth] with Eigen.
  void (*multiply)(const double* left, const double* right, double* result, int64_t rows,
                   int64_t depth, int64_t outputs);
  void (*multiply_floats)(const float* left, const float* right, float* result, int64_t rows,
                          int64_t depth, int64_t outputs);
  // Computes one matrix product for each group.
  void (*by_group)(const Tile& tile);
  // Computes one group in each vector lane, for groups that are too small for a matrix product. It
  // takes a pixel as [input][group] and the weights as [output][tap][input][group], and does not
  // use `patches`.
  void (*across_groups)(const Tile& tile);
};

extern const InnerLoops kBaselineLoops;
extern const InnerLoops kAvx2Loops;
extern const InnerLoops kAvx512Loops;

}  // namespace quantcheck
