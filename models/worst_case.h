// Works out what the worst input can do to a layer: overflow its accumulator, or saturate
// vpmaddubsw. Nothing here needs input data.
#pragma once

#include <optional>

#include "oracle/case.h"
#include "oracle/operators/layer/saturation.h"
#include "oracle/reference.h"

namespace quantcheck {

// Returns a channel's bias, of either type, in units of its accumulator.
inline double bias_units(const Scaling& scaling) {
  return scaling.integer_bias + scaling.real_bias / scaling.unit;
}

struct Headroom {
  double bound = 0;    // No accumulator is larger in magnitude, with or without its bias.
  double reached = 0;  // Some input gives an accumulator this large.
  int64_t channel = 0;
  bool is_negative = false;  // This is the sign of the accumulator that is reached.
};

// Returns the 8-bit layer that a kernel multiplies after it has quantized a float input with no
// negative value. Returns nothing if the layer has no quantizer, or no single integer sum for each
// output.
std::optional<Case> integer_core(const Case& layer);

// The layer must not have float sums.
Headroom headroom_of(const Case& layer);

struct SaturationProof {
  SaturatingPair pair;
  // To saturate the pair, set these input elements to their highest value and all others to the
  // zero point. For a float input, use 1 and 0. An operand that lies in the padding has no element.
  std::vector<int64_t> elements;
  double error = 0;   // The output moves by this many steps, after the clamp.
  int64_t pairs = 0;  // This many pairs of the layer can saturate.
};

// Returns the saturating pair whose error is most likely to show on a real kernel, if there is any.
std::optional<SaturationProof> prove_saturation(const Case& layer);
Case case_of(const SaturationProof& proof, Case layer);

// Returns the layer with an input that saturates a pair, and with one that overflows an
// accumulator, as far as there are such inputs.
std::vector<Case> worst_cases_of(const Case& layer);

}  // namespace quantcheck
