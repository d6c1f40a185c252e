#include "oracle/conditions/traits.h"

#include <algorithm>

#include "oracle/conditions/condition.h"

namespace quantcheck {
namespace {

struct Trait {
  std::string_view name;
  std::string_view condition;
};

constexpr Trait kTraits[] = {
    {"fc", "op == fully_connected"},
    {"conv", "op == conv"},
    {"transposed", "op == conv_transpose"},
    {"concat", "op == concat"},
    {"1d", "op != fully_connected and op != concat and rank == 1"},
    {"2d", "op != fully_connected and op != concat and rank == 2"},
    {"3d", "op != fully_connected and op != concat and rank == 3"},
    {"nchw", "layout == NCHW"},
    {"grouped", "groups > 1 and group_inputs > 1"},
    {"depthwise", "depthwise"},
    {"depth-multiplier", "depthwise and group_outputs > 1"},
    {"strides", "max_stride > 1"},
    {"dilations", "max_dilation > 1"},
    {"padding", "max_pad > 0"},
    {"uneven-padding", "uneven_pads"},
    {"empty-batch", "batch == 0"},
    {"depth-over-1024", "op != concat and depth > 1024"},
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
    {"float-input", "input_type != u8 and input_type != s8 and input_type != s16 and op != concat"},
    {"s16-input", "input_type == s16"},
    {"under-8-bit-weights", "weight_bits < 8"},
    {"dynamic", "quantizer != none"},
    {"blocks", "block > 0"},
    {"short-last-block", "short_block"},
    {"offsets", "offsets"},
};

}  // namespace

Traits traits_of(const Subject& subject) {
  static const std::vector<Condition> conditions = [] {
    std::vector<Condition> all;
    for (const Trait& trait : kTraits) all.push_back(Condition::parse(trait.condition));
    return all;
  }();
  Traits traits;
  for (size_t i = 0; i < conditions.size(); ++i) traits[i] = conditions[i].holds(subject);
  return traits;
}

Names covered_names() {
  static const std::vector<std::string_view> names = [] {
    std::vector<std::string_view> all;
    for (const Trait& trait : kTraits) all.push_back(trait.name);
    return all;
  }();
  return names;
}

}  // namespace quantcheck
