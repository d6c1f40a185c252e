#include "generators/values/activations.h"

#include <algorithm>

namespace quantcheck {

void count_through_codes(Random& random, int64_t run, Tensor& input) {
  const int64_t codes = int64_t{1} << bits_of(input.dtype);
  // An odd step also visits every code, and puts unlike ones side by side.
  const int64_t step = random.chance(0.3) ? 1 : random.between(0, codes - 1) | 1;
  const int64_t start = random.between(0, codes - 1);
  input.data.resize(element_count(input.shape));
  for (int64_t i = 0; i < std::ssize(input.data); ++i)
    input.data[i] =
        lowest(input.dtype) + static_cast<int32_t>((start + i / run * step) & (codes - 1));
}

void draw_activations(Random& random, Tensor& input) {
  const int32_t low = lowest(input.dtype);
  const int32_t high = highest(input.dtype);
  const int64_t size = element_count(input.shape);
  if (size > high - low && random.chance(0.4)) return count_through_codes(random, 1, input);

  // Values near the zero point show every step. Values near any other code give a flat softmax row
  // and a mean that is not 0. Values at an end overflow a narrow sum.
  enum class Style : uint8_t { whole, near_zero, near_any, near_end, ends };
  const Style style = random.weighted<Style>({{45, Style::whole},
                                              {15, Style::near_zero},
                                              {20, Style::near_any},
                                              {12, Style::near_end},
                                              {8, Style::ends}});
  int64_t centre = input.zero_point[0];
  if (style == Style::near_any) centre = random.between(low, high);
  if (style == Style::near_end) centre = random.pick({low, high});
  const int64_t reach = style == Style::whole
                            ? high - low
                            : std::llround(std::exp2(random.uniform(-2, bits_of(input.dtype) - 1)));
  const int64_t least = std::max<int64_t>(centre - reach, low);
  const int64_t most = std::min<int64_t>(centre + reach, high);
  const double share_at_ends = style == Style::ends ? 1 : random.pick({0.0, 0.0, 0.003, 0.06});
  input.data.resize(size);
  for (int32_t& code : input.data) code = static_cast<int32_t>(random.between(least, most));
  const auto at_ends = static_cast<int64_t>(std::ceil(share_at_ends * static_cast<double>(size)));
  for (int64_t i = 0; i < at_ends; ++i)
    input.data[at_ends == size ? i : random.below(size)] = random.pick({low, high});
}

void draw_values_to_quantize(Random& random, const Output& output, Tensor& input) {
  const double scale = output.scale.value_or(1);
  const double low = lowest(output.dtype) - output.zero_point;
  const double high = highest(output.dtype) - output.zero_point;
  const double share_on_ties = random.pick({0.0, 0.1, 0.9});
  // A kernel may convert to int16 or int32 before it clamps, and those have limits of their own.
  const double share_outside = random.pick({0.0, 0.0, 0.05, 0.5});
  const double most_bits = random.pick({10, 18, 30, 34, 120});
  const bool has_infinities = random.chance(0.3);
  input.data.resize(element_count(input.shape));
  for (size_t i = 0; i < input.data.size(); ++i) {
    double steps = random.uniform(low - 4, high + 4);
    if (random.chance(share_on_ties)) steps = std::floor(steps) + 0.5;
    if (random.chance(0.03)) steps = random.sign() * random.pick({0.0, 0x1p-30, 0.5 - 0x1p-25});
    if (random.chance(share_outside)) {
      steps = random.sign() * (has_infinities && random.chance(0.3)
                                   ? HUGE_VAL
                                   : std::exp2(random.uniform(most_bits / 2, most_bits)));
    }
    input.set_value(i, steps * scale);
  }
}

}  // namespace quantcheck
