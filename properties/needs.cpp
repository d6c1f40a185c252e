#include "properties/needs.h"

#include <algorithm>

#include "corpus/condition.h"

namespace quantcheck {
namespace {

constexpr std::string_view kThreads = "threads > 1";
constexpr std::string_view kLayout = "layout == NCHW";
constexpr std::string_view kTraits[] = {kThreads,
                                        kLayout,
                                        "op == conv_transpose",
                                        "op == concat",
                                        "rank >= 2",
                                        "rank >= 3",
                                        "batch == 0",
                                        "rows > 1",
                                        "groups > 1",
                                        "group_outputs > 1",
                                        "depth > 1",
                                        "depth > 100",
                                        "max_stride > 1",
                                        "max_dilation > 1",
                                        "max_pad > 0",
                                        "max_output_padding > 0",
                                        "earlier_calls > 0",
                                        "changes_shape",
                                        "changes_input_scale",
                                        "changes_input_zero_point",
                                        "changes_output_scale",
                                        "changes_output_zero_point",
                                        "bias != none",
                                        "bias == f32",
                                        "granularity != tensor",
                                        "input_zero_point != 0",
                                        "weight_zero_point != 0",
                                        "clamp != none",
                                        "output_type == s32",
                                        "max_scaled >= 1073741824",
                                        "output_type == f32",
                                        "inputs > 1",
                                        "contiguous == 0",
                                        "scales_differ",
                                        "zero_points_differ"};

consteval size_t index_of(std::string_view trait) {
  return std::ranges::find(kTraits, trait) - kTraits;
}

}  // namespace

Needs needs_of(const Subject& subject) {
  static const std::vector<Condition> traits = [] {
    std::vector<Condition> all;
    for (const std::string_view text : kTraits) {
      all.push_back(Condition::parse(text));
    }
    return all;
  }();
  Needs needs;
  for (size_t i = 0; i < traits.size(); ++i) needs[i] = traits[i].holds(subject);
  return needs;
}

bool has_threads_or_layout(const Needs& needs) {
  return needs[index_of(kThreads)] || needs[index_of(kLayout)];
}

}  // namespace quantcheck
