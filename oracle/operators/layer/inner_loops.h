// The oracle's inner loops, built once per instruction set. Only plain data crosses this border, so
// that no build shares an inline function with another.
#pragma once

#include <cstdint>

namespace quantcheck {

// A run of output rows.
struct Tile {
  const int32_t* input;
  int32_t zero_point;
  const double* weights;   // Less their zero points.
  const int64_t* sources;  // The input pixel for each row and tap; negative in the padding.
  int64_t rows;
  int64_t taps;
  int64_t groups;
  int64_t group_inputs;
  int64_t group_outputs;
  int64_t lane_stride;  // For across_groups: from one row of groups in the weights to the next.
  double* patches;      // Room for one group's operands of every row.
  double* sums;         // Zeros at first.
};

struct InnerLoops {
  const char* isa;
  // result[rows][outputs] = left[rows][depth] x right[outputs][depth].
  // Eigen's bare product.
  void (*multiply)(const double* left, const double* right, double* result, int64_t rows,
                   int64_t depth, int64_t outputs);
  // One matrix product per group.
  void (*by_group)(const Tile& tile);
  // For groups too small for that: one group per vector lane. Takes a pixel as [input][group] and
  // the weights as [output][tap][input][group], and needs no `patches`.
  void (*across_groups)(const Tile& tile);
};

extern const InnerLoops kBaselineLoops;
extern const InnerLoops kAvx2Loops;
extern const InnerLoops kAvx512Loops;

}  // namespace quantcheck
