#include "oracle/conditions/traits.h"

#include <algorithm>

#include "oracle/conditions/condition.h"

namespace quantcheck {
namespace {

constexpr Trait kCommonTraits[] = {
    {"nchw", "layout == NCHW"},
    {"grouped", "groups > 1 and group_inputs > 1"},
    {"depthwise", "depthwise"},
    {"depth-multiplier", "depthwise and group_outputs > 1"},
    {"strides", "max_stride > 1"},
    {"dilations", "max_dilation > 1"},
    {"padding", "max_pad > 0"},
    {"uneven-padding", "uneven_pads"},
    {"empty-batch", "batch == 0"},
    {"u8-input", "input_type == u8"},
    {"s8-input", "input_type == s8"},
    {"s32-output", "output_type == s32"},
    {"f32-output", "output_type == f32"},
    {"input-zero-point", "input_zero_point != 0"},
    {"weight-zero-point", "weight_zero_point != 0"},
    {"per-group", "granularity == group"},
    {"per-channel", "granularity == channel"},
    {"s32-bias", "bias == s32"},
    {"f32-bias", "bias == f32"},
    {"clamp", "clamp != none"},
    {"threads", "threads > 1"},
    {"earlier-calls", "earlier_calls > 0"},
    {"row-gaps", "input_gap + output_gap > 0"},
    {"float-input", "input_type == f32 or input_type == f16 or input_type == bf16"},
    {"s16-input", "input_type == s16"},
    {"under-8-bit-weights", "weight_bits < 8"},
    {"dynamic", "quantizer != none"},
    {"blocks", "block > 0"},
    {"short-last-block", "short_block"},
    {"offsets", "offsets"},
    {"negative-scales", "negative_scales"},
    {"zero-scales", "zero_scales"},
    {"encoded-weights", "encoding != none"},
    {"scales-in-the-input", "input_scales != tensor"},
};

// The operators' own traits come first, in the order of the registry.
std::vector<Trait> traits_for(std::span<const Op> operators) {
  std::vector<Trait> traits;
  for (const Op op : all_operators()) {
    if (std::ranges::count(operators, op) > 0)
      std::ranges::copy(operator_of(op).traits(), std::back_inserter(traits));
  }
  std::ranges::copy(kCommonTraits, std::back_inserter(traits));
  return traits;
}

}  // namespace

std::vector<size_t> traits_of(const Subject& subject) {
  static const std::vector<Condition> conditions = [] {
    std::vector<Condition> all;
    for (const Trait& trait : traits_for(all_operators()))
      all.push_back(Condition::parse(trait.condition));
    return all;
  }();
  std::vector<size_t> places;
  places.reserve(conditions.size());
  for (size_t i = 0; i < conditions.size(); ++i) {
    if (conditions[i].holds(subject)) places.push_back(i);
  }
  return places;
}

Names covered_names() {
  static const std::vector<std::string_view> names = trait_names_for(all_operators());
  return names;
}

std::vector<std::string_view> trait_names_for(std::span<const Op> operators) {
  std::vector<std::string_view> names;
  for (const Trait& trait : traits_for(operators)) names.push_back(trait.name);
  return names;
}

}  // namespace quantcheck
