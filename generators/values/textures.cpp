#include "generators/values/textures.h"

#include <algorithm>
#include <cmath>

namespace quantcheck {
namespace {

// Stretches the run's extremes so that the quantizer's step is exactly 1.
void pin_to_grid(const QuantizerInfo& info, std::span<double> run) {
  const double steps = info.steps;
  for (double& value : run) value = std::clamp(value, -steps, steps);
  const auto [low, high] = std::ranges::minmax_element(run);
  double& larger = -*low > *high ? *low : *high;
  double& smaller = -*low > *high ? *high : *low;
  if (larger == 0) return;
  const double other_side = info.is_symmetric || larger * smaller >= 0 ? 0 : std::abs(smaller);
  const double sign = std::copysign(1, larger);
  const double reach = steps - other_side;
  for (double& value : run) value = sign * std::min(sign * value, reach);
  larger = sign * reach;
}

// Moves each value that has the sign of the first nonzero one to the end of the range, and the
// others to 0. A run that has only one sign loses half of its values, unless they are all alike.
void make_level(Random& random, const QuantizerInfo& info, std::span<double> run) {
  const auto first = std::ranges::find_if(run, [](double value) { return value != 0; });
  if (first == run.end()) return;
  const double sign = std::copysign(1, *first);
  const auto [low, high] = std::ranges::minmax(run);
  const bool has_pattern = sign > 0 ? low <= 0 : high >= 0;
  const double kept = has_pattern || high - low < 48 ? 1 : 0.5;
  for (double& value : run) value = sign * value > 0 && random.chance(kept) ? sign * info.steps : 0;
}

// With an asymmetric quantizer, the zero point and an extreme may then both round outward, which
// gives a code past the last one. A symmetric range is the commonest way to get there. The extremes
// are often first or last, because a vector loop and its tail each have code of their own.
void tie_ends(Random& random, const QuantizerInfo& info, std::span<double> run) {
  if (run.size() < 2) return;
  const int64_t below = random.chance(0.5) ? info.steps / 2 : random.between(0, info.steps - 1);
  const double low = info.is_symmetric ? -info.steps : -0.5 - static_cast<double>(below);
  const double high = info.is_symmetric ? info.steps : low + info.steps;
  for (double& value : run) value = std::clamp(value, std::ceil(low), std::floor(high));
  const size_t place = random.pick({size_t{0}, run.size() - 1, random.below(run.size())});
  const bool is_high = random.chance(0.7);
  run[place] = is_high ? high : low;
  run[(place + 1 + random.below(run.size() - 1)) % run.size()] = is_high ? low : high;
}

}  // namespace

Texture draw_texture(Random& random, Quantizer quantizer, int64_t depth) {
  using enum Texture;
  const bool quantizes = quantizer != Quantizer::none;
  // In a deep sum, what a quantizer may lose on other inputs hides every small error.
  const int exact = depth > 1024 ? 3 : 1;
  return random.weighted<Texture>(
      {{quantizes ? 70 * exact : 0, level},
       {quantizes ? 22 : 30 * exact, grid},
       {quantizes ? (info_of(quantizer).is_symmetric ? 6 : 18) : 0, tied_ends},
       {16, between},
       {4, near_ties},
       {4, constant},
       {4, outlier},
       {4, one_sign},
       {3, narrow},
       {3, spread}});
}

void apply_texture(Random& random, Texture texture, Quantizer quantizer, std::span<double> run) {
  if (texture == Texture::level) return make_level(random, info_of(quantizer), run);
  if (texture == Texture::tied_ends) return tie_ends(random, info_of(quantizer), run);
  if (quantizer != Quantizer::none) pin_to_grid(info_of(quantizer), run);
  const double sign = random.sign();
  const double first = run.front() + random.fraction();
  for (double& value : run) {
    if (texture == Texture::constant) value = first;
    if (texture == Texture::narrow) value = sign * (100 + value / 1024);
    if (value == 0 || texture == Texture::constant || texture == Texture::narrow) continue;
    if (texture == Texture::near_ties && std::abs(value) < 100)
      value += 0.5 + random.pick({0.0, 0.0, 0x1p-12, -0x1p-12, 0.01, -0.01});
    if (texture == Texture::between || texture == Texture::one_sign)
      value += random.uniform(-0.5, 0.5);
    if (texture == Texture::one_sign) value = sign * std::abs(value);
    if (texture == Texture::outlier) value *= random.uniform(0.001, 0.02);
    if (texture == Texture::spread) value *= std::exp2(random.uniform(-12, 0));
  }
  if (texture == Texture::outlier) run[random.below(run.size())] = sign * random.uniform(64, 255);
}

}  // namespace quantcheck
