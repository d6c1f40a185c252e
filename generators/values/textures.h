// Shapes one run of a float input, which is the part of it that gets one step of the quantizer.
#pragma once

#include <span>

#include "generators/random.h"
#include "oracle/formats/quantizer.h"

namespace quantcheck {

enum class Texture : uint8_t {
  // Each value is 0 or the run's one extreme. No quantizer loses anything, so one wrong code shows.
  level,
  grid,       // The values are whole steps, of both signs.
  tied_ends,  // The zero point and both extremes lie halfway between two codes.
  between,
  near_ties,
  constant,
  outlier,
  one_sign,
  narrow,
  spread
};

Texture draw_texture(Random& random, Quantizer quantizer, int64_t depth);

// The run must hold whole numbers of steps. The result is measured in steps too.
void apply_texture(Random& random, Texture texture, Quantizer quantizer, std::span<double> run);

}  // namespace quantcheck
