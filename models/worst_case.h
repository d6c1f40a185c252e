// What the worst input can do to a layer: overflow int32, or saturate vpmaddubsw.
#pragma once

#include <optional>

#include "oracle/case.h"
#include "oracle/operators/layer/saturation.h"

namespace quantcheck {

struct Headroom {
  double bound = 0;    // No accumulator is larger in magnitude, with or without its bias.
  double reached = 0;  // Some input gives one this large.
  int64_t channel = 0;
};

// The 8-bit layer of accumulators that a kernel multiplies, once it has quantized a float input
// that has no negative value. Nothing for a layer that has no quantizer, or no one sum for each
// output.
std::optional<Case> integer_core(const Case& layer);

// Of a layer without float sums. None of these needs input data.
Headroom headroom_of(const Case& layer);

struct SaturationProof {
  SaturatingPair pair;
  // The input elements to set to their highest value, with all others at the zero point; floats are
  // 1 and 0. An operand that is padding has none.
  std::vector<int64_t> elements;
  double error = 0;   // In output steps, after the clamp.
  int64_t pairs = 0;  // How many pairs of the layer can saturate.
};

// Of all the pairs that can, the one that shows best.
std::optional<SaturationProof> prove_saturation(const Case& layer);
Case case_of(const SaturationProof& proof, Case layer);

}  // namespace quantcheck
