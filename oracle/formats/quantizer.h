// Describes how a kernel quantizes a float input by itself. The kernel splits the input into runs,
// and gives each run a step that fits the run's range.
#pragma once

#include <functional>
#include <span>

#include "oracle/case.h"

namespace quantcheck {

struct QuantizerInfo {
  // The scope says what a run is. A row is one row of an FC, or one image of a conv. A block is as
  // long as a block of the weights.
  enum class Scope : uint8_t { tensor, row, block };

  Scope scope = Scope::tensor;
  // A symmetric step is the largest magnitude divided by `steps`. An asymmetric step is the range,
  // widened to hold 0, divided by `steps`.
  bool is_symmetric = true;
  int32_t steps = 127;
  // The kernel keeps the step in this type once it has made the codes.
  DType step_type = DType::f32;
};

const QuantizerInfo& info_of(Quantizer quantizer);

struct QuantizerRun {
  size_t begin = 0;
  size_t end = 0;
  double step = 0;  // The step is 0 for a run of zeros.
  double low = 0;   // This is the least value, or 0 if no value is negative.
};

// Lists the runs in order. Without a quantizer, the whole input is one run.
std::vector<QuantizerRun> quantizer_runs(const Case& test, const Tensor& input);

// A kernel quantizes a float input in its own way, whatever a model or a file says. This function
// gives the case the first other declared quantizer that `is_taken` accepts, and returns false if
// there is none.
bool adopt_quantizer(std::span<const Quantizer> declared,
                     const std::function<bool(const Case&)>& is_taken, Case& test);

// Returns the 8-bit case that the kernel really multiplies. Its inputs hold codes, and a value that
// could round to either of two codes gets the higher one. The scales of its inputs mean nothing.
Case with_input_codes(Case test);

}  // namespace quantcheck
