#include "oracle/traits.h"

#include <algorithm>

#include "oracle/condition.h"

namespace quantcheck {
namespace {

// A shrunk case needs a size only to be large enough, and a feature to reach other code.
enum Need : uint8_t { kNoNeed, kSize, kFeature };

struct Trait {
  std::string_view name;  // Empty if no report shows it.
  std::string_view condition;
  Need need = kFeature;
};

constexpr Trait kTraits[] = {
    {"fc", "op == fully_connected", kNoNeed},
    {"conv", "op == conv", kNoNeed},
    {"transposed", "op == conv_transpose"},
    {"concat", "op == concat"},
    {"1d", "op != fully_connected and op != concat and rank == 1", kNoNeed},
    {"2d", "op != fully_connected and op != concat and rank == 2", kNoNeed},
    {"3d", "op != fully_connected and op != concat and rank == 3", kNoNeed},
    {"nchw", "layout == NCHW"},
    {"grouped", "groups > 1 and group_inputs > 1", kNoNeed},
    {"depthwise", "depthwise", kNoNeed},
    {"depth-multiplier", "depthwise and group_outputs > 1", kNoNeed},
    {"strides", "max_stride > 1"},
    {"dilations", "max_dilation > 1"},
    {"padding", "max_pad > 0"},
    {"uneven-padding", "uneven_pads", kNoNeed},
    {"empty-batch", "batch == 0"},
    {"depth-over-1024", "op != concat and depth > 1024", kNoNeed},
    {"u8-input", "input_type == u8", kNoNeed},
    {"s8-input", "input_type == s8", kNoNeed},
    {"s32-output", "output_type == s32"},
    {"f32-output", "output_type == f32"},
    {"input-zero-point", "input_zero_point != 0"},
    {"weight-zero-point", "weight_zero_point != 0"},
    {"per-group", "granularity == group", kNoNeed},
    {"per-channel", "granularity == channel", kNoNeed},
    {"s32-bias", "bias == s32", kNoNeed},
    {"f32-bias", "bias == f32"},
    {"clamp", "clamp != none"},
    {"threads", "threads > 1"},
    {"earlier-calls", "earlier_calls > 0"},
    {"row-gaps", "input_gap + output_gap > 0", kNoNeed},
    {"float-input", "input_type != u8 and input_type != s8 and input_type != s16 and op != concat"},
    {"s16-input", "input_type == s16"},
    {"under-8-bit-weights", "weight_bits < 8"},
    {"dynamic", "quantizer != none"},
    {"blocks", "block > 0"},
    {"short-last-block", "short_block", kNoNeed},
    {"offsets", "offsets"},
    {"", "blocks > 1", kSize},
    {"", "scale_type != f32"},
    {"", "output_type == f16 or output_type == bf16"},
    {"", "input_gap > 0"},
    {"", "output_gap > 0"},
    {"", "rank >= 2", kSize},
    {"", "rank >= 3", kSize},
    {"", "rows > 1", kSize},
    {"", "groups > 1"},
    {"", "group_outputs > 1", kSize},
    {"", "depth > 1", kSize},
    {"", "depth > 100", kSize},
    {"", "max_output_padding > 0"},
    {"", "changes_shape"},
    {"", "changes_input_scale"},
    {"", "changes_input_zero_point"},
    {"", "changes_output_scale"},
    {"", "changes_output_zero_point"},
    {"", "bias != none"},
    {"", "granularity != tensor"},
    {"", "max_scaled >= 1073741824"},
    {"", "inputs > 1", kSize},
    {"", "contiguous == 0"},
    {"", "scales_differ"},
    {"", "zero_points_differ"},
};

template <class Wanted>
Traits evaluate_traits(const Subject& subject, const Wanted& is_wanted) {
  static const std::vector<Condition> conditions = [] {
    std::vector<Condition> all;
    for (const Trait& trait : kTraits) all.push_back(Condition::parse(trait.condition));
    return all;
  }();
  Traits traits;
  for (size_t i = 0; i < conditions.size(); ++i)
    traits[i] = is_wanted(kTraits[i]) && conditions[i].holds(subject);
  return traits;
}

}  // namespace

Traits traits_of(const Subject& subject) {
  return evaluate_traits(subject, [](const Trait& trait) { return !trait.name.empty(); });
}

Traits needs_of(const Subject& subject) {
  return evaluate_traits(subject, [](const Trait& trait) { return trait.need != kNoNeed; });
}

Traits features_among(Traits needs) {
  for (size_t i = 0; i < std::size(kTraits); ++i)
    needs[i] = needs[i] && kTraits[i].need == kFeature;
  return needs;
}

Names covered_names() {
  static const std::vector<std::string_view> names = [] {
    std::vector<std::string_view> all;
    for (const Trait& trait : kTraits) {
      if (!trait.name.empty()) all.push_back(trait.name);
    }
    return all;
  }();
  return names;
}

}  // namespace quantcheck
