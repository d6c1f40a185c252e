#include "generators/values/scales.h"

#include <algorithm>
#include <cmath>

#include "oracle/formats/encoding.h"

namespace quantcheck {
namespace {

// Returns a factor that takes the scales to a part of their type's range that has its own code in a
// decoder: the subnormals of f16, or any exponent of an 8-bit scale.
double draw_range_factor(Random& random, bool is_narrow, const Tensor& weights) {
  const DType stored = weights.encoding == Encoding::none ? weights.scale_type
                                                          : info_of(weights.encoding).stored_scales;
  const auto moving_to = [&](double exponent) {
    return std::exp2(std::round(exponent - std::log2(weights.scale[0])));
  };
  if (stored == DType::ue4m3) return moving_to(random.uniform(-9, is_narrow ? 2 : 9));
  if (weights.block == 0) return 1;
  if (stored == DType::e8m0 && !is_narrow && random.chance(0.3))
    return moving_to(random.uniform(-32, 32));
  return stored == DType::f16 && random.chance(0.08) ? moving_to(random.uniform(-21, -14)) : 1;
}

void draw_offsets(Random& random, bool power_of_two, Tensor& weights) {
  // Some libraries take an offset as a zero point with a fraction, which must then be exact.
  const bool is_in_quarters = power_of_two || random.chance(0.3);
  const double reach = random.pick({1.0, 0.5 * value_span(weights.dtype)});
  for (const float scale : weights.scale) {
    const double steps = random.uniform(-reach, reach);
    weights.offset.push_back(
        static_cast<float>(scale * (is_in_quarters ? std::round(4 * steps) / 4 : steps) + 0.0));
  }
}

// A symmetric quantizer gives a block's scale the sign of its largest weight, so about half of a
// real model's scales are negative. A block of zeros gets the scale 0.
void draw_signs(Random& random, Signs signs, bool can_be_negative, std::vector<float>& scales) {
  if (signs == Signs::positive) return;
  const double negative =
      signs == Signs::any && can_be_negative ? random.pick({0.5, 0.5, 0.5, 1.0}) : 0;
  const double zero = signs == Signs::or_zero || random.chance(0.25) ? 0.2 : 0;
  for (float& scale : scales) {
    if (random.chance(negative)) scale = -scale;
    if (random.chance(zero)) scale *= 0;
  }
}

// Fills `values` with integers from `low` to `high`, each times the unit of its superblock. All at
// one end make the largest integer sums, and a single bit shows where it is stored.
void draw_sub_scales(Random& random, int64_t low, int64_t high, std::span<const float> units,
                     std::vector<float>& values) {
  enum class Style : uint8_t { any, ends, one_end, one_bit };
  const Style style = random.weighted<Style>(
      {{58, Style::any}, {12, Style::ends}, {18, Style::one_end}, {12, Style::one_bit}});
  const int64_t far_end = -low > high && random.chance(0.6) ? low : (high > 0 ? high : low);
  for (size_t i = 0; i < values.size(); ++i) {
    int64_t times = random.between(low, high);
    if (style == Style::ends) times = random.pick({low, high});
    if (style == Style::one_end) times = far_end;
    if (style == Style::one_bit)
      times = std::clamp<int64_t>(far_end / std::abs(far_end) << random.below(8), low, high);
    values[i] = units[i * units.size() / values.size()] * static_cast<float>(times) + 0.0F;
  }
}

void draw_two_levels(Random& random, Signs signs, bool power_of_two, Tensor& weights) {
  const EncodingInfo& info = info_of(weights.encoding);
  const auto stored = [&](double value) {
    return static_cast<float>(round_to(info.stored_scales, std::max(value, 0x1p-24)));
  };
  weights.super_scale.clear();
  weights.super_offset.clear();
  for (size_t i = 0; i < weights.scale.size(); i += info.blocks_per_superblock()) {
    const double unit = weights.scale[i] / (info.highest_sub_scale + 1.0) * 2;
    weights.super_scale.push_back(stored(unit));
    if (info.has_offsets)
      weights.super_offset.push_back(stored(unit * draw_scale(random, -1, 4, power_of_two)));
  }
  const Signs of_supers = signs == Signs::any && random.chance(0.6) ? Signs::any : Signs::positive;
  draw_signs(random, of_supers, true, weights.super_scale);
  draw_signs(random, of_supers, true, weights.super_offset);
  const int64_t least =
      signs == Signs::any ? info.lowest_sub_scale : (signs == Signs::positive ? 1 : 0);
  draw_sub_scales(random, least, info.highest_sub_scale, weights.super_scale, weights.scale);
  weights.offset.resize(info.has_offsets ? weights.scale.size() : 0);
  if (info.has_offsets)
    draw_sub_scales(random, -info.highest_sub_scale, 0, weights.super_offset, weights.offset);
}

}  // namespace

Signs signs_of(const Tensor& weights) {
  const float least = std::ranges::min(weights.scale);
  return least > 0 ? Signs::positive : (least == 0 ? Signs::or_zero : Signs::any);
}

void draw_empty_blocks(Random& random, Tensor& tensor) {
  if (tensor.scale_type != DType::e8m0 || !has_table(tensor.dtype)) return;
  const int32_t zero = nearest_code(tensor.dtype, 0);
  if (table_of(tensor.dtype)[zero] != 0 || !random.chance(0.2)) return;
  tensor.for_each_run([&](size_t index, size_t begin, size_t end) {
    if (!random.chance(0.25)) return;
    std::ranges::fill(std::span(tensor.data).subspan(begin, end - begin), zero);
    tensor.scale[index] = random.pick({0x1p-127F, 0x1p-127F, 0x1p-126F});
  });
}

double draw_input_sign(Random& random, const Tensor& input) {
  return input.encoding != Encoding::none && is_float(input.scale_type) ? random.sign() : 1;
}

double table_factor(DType type) {
  if (!has_table(type)) return 1;
  return std::exp2(bits_of(type) - 1 - std::round(std::log2(largest_value(type))));
}

void finish_scales(Random& random, bool is_narrow, Signs signs, bool has_offsets, bool power_of_two,
                   Tensor& weights) {
  for (float& scale : weights.scale) scale *= static_cast<float>(table_factor(weights.dtype));
  const auto factor = static_cast<float>(draw_range_factor(random, is_narrow, weights));
  const float least = weights.scale_type == DType::ue4m3
                          ? 0x1p-9F
                          : (weights.scale_type == DType::f16 ? 0x1p-24F : 0);
  for (float& scale : weights.scale) scale = std::max(scale * factor, least);
  weights.offset.clear();
  if (info_of(weights.encoding).has_two_levels())
    return draw_two_levels(random, signs, power_of_two, weights);
  if (has_offsets) draw_offsets(random, power_of_two, weights);
  if (weights.block > 0 && weights.scale_type != DType::e8m0)
    draw_signs(random, signs, is_float(weights.scale_type), weights.scale);
  round_scales(weights);
}

}  // namespace quantcheck
