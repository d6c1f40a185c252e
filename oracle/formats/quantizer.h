// How a kernel quantizes a float input by itself. Each run of values gets a step from its own
// range.
#pragma once

#include <functional>
#include <span>

#include "oracle/case.h"

namespace quantcheck {

struct QuantizerInfo {
  // A row is one of an FC, or one image of a conv. A block is as long as the weights'.
  enum class Scope : uint8_t { tensor, row, block };

  Scope scope = Scope::tensor;
  // The step is the largest magnitude over `steps`. Otherwise it is the range, with 0, over
  // `steps`.
  bool is_symmetric = true;
  int32_t steps = 127;
  DType step_type = DType::f32;  // What the step is kept in, once the codes are made.
};

const QuantizerInfo& info_of(Quantizer quantizer);

struct QuantizerRun {
  size_t begin = 0;
  size_t end = 0;
  double step = 0;  // 0 for a run of zeros.
  double low = 0;   // The least value, or 0.
};

// In order. Without a quantizer, the whole input is one run.
std::vector<QuantizerRun> quantizer_runs(const Case& test, const Tensor& input);

// A kernel quantizes a float input in its own way, whatever a model or a file says. Gives the case
// the first other quantizer with which it is taken; false if there is none.
bool adopt_quantizer(std::span<const Quantizer> declared,
                     const std::function<bool(const Case&)>& is_taken, Case& test);

// The 8-bit case that a kernel multiplies: inputs hold their codes, the higher one where rounding
// could give two. Its scales mean nothing.
Case with_input_codes(Case test);

}  // namespace quantcheck
