// Describes how a kernel quantizes a float input by itself. The kernel splits the input into runs,
// and gives each run a step that fits the run's range.
#pragma once

#include "oracle/case.h"

namespace quantcheck {

struct QuantizerInfo {
  // The scope says what a run is. A row is one row of an FC, or one image of a conv.
  enum class Scope : uint8_t { tensor, row, block };

  Scope scope = Scope::tensor;
  // A symmetric step is the largest magnitude divided by `steps`. An asymmetric step is the range,
  // widened to hold 0, divided by `steps`.
  bool is_symmetric = true;
  int32_t steps = 127;
  // The kernel keeps the step in this type once it has made the codes.
  DType step_type = DType::f32;
  // The kernel may divide by as much as `steps` + 1, and clamp the values that then pass the last
  // code.
  bool clips = false;
};

const QuantizerInfo& info_of(Quantizer quantizer);

inline bool quantizes_blocks(Quantizer quantizer) {
  return info_of(quantizer).scope == QuantizerInfo::Scope::block;
}

// Returns the length that an input's blocks have unless a case or a kernel says otherwise. It is
// that of the input which the weights' encoding names, or else that of the weights' own blocks.
int64_t usual_input_block(const Tensor& weights);

// Returns the length of the blocks in which the input is quantized, by the kernel or beforehand. It
// is kWholeRow for an input that arrives with a scale for each row, and 0 if there are no blocks.
int64_t input_block(const Case& test);

// True if the kernel keeps the sum of each of the input's blocks as an f16.
bool keeps_f16_block_sums(const Case& test);

struct QuantizerRun {
  size_t begin = 0;
  size_t end = 0;
  double step = 0;  // The step is 0 for a run of zeros.
  double low = 0;   // This is the least value, or 0 if no value is negative.
  double high = 0;  // This is the greatest value, or 0 if no value is positive.
};

// Lists the runs in order. Without a quantizer, the whole input is one run.
std::vector<QuantizerRun> quantizer_runs(const Case& test, const Tensor& input);

// Returns the 8-bit case that the kernel really multiplies. Its inputs hold codes, and a value that
// could round to either of two codes gets the higher one. The scales of its inputs mean nothing.
Case with_input_codes(Case test);

}  // namespace quantcheck
