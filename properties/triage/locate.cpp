#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "oracle/operators/geometry.h"
#include "properties/triage/diagnosis.h"

namespace quantcheck {
namespace {

// Says which of `count` things hold errors, unless that is all of them.
void add_subset(std::vector<std::string>& parts, std::string_view name,
                const std::set<int64_t>& wrong, int64_t count) {
  if (std::ssize(wrong) == count) return;
  const int64_t first = *wrong.begin();
  const int64_t last = *wrong.rbegin();
  if (first == last) {
    parts.push_back(fmt::format("{} {} of {}", name, first, count));
  } else if (last - first + 1 < count) {
    parts.push_back(fmt::format("{}s {} to {} of {}", name, first, last, count));
  }
}

void locate_in_layer(const Case& test, const std::vector<size_t>& wrong,
                     std::vector<std::string>& parts) {
  const Geometry g = geometry_of(test);
  Patches patches(g);
  std::set<int64_t> rows;
  std::set<int64_t> channels;
  std::set<int64_t> groups;
  std::set<int64_t> items;
  int64_t first_in_group = g.group_outputs;
  for (const size_t i : wrong) {
    const int64_t row = static_cast<int64_t>(i) / g.output_channels();
    const int64_t channel = static_cast<int64_t>(i) % g.output_channels();
    rows.insert(row);
    items.insert(row / g.output_pixels());
    channels.insert(channel);
    groups.insert(channel / g.group_outputs);
    first_in_group = std::min(first_in_group, channel % g.group_outputs);
  }
  const auto touches_padding = [&](int64_t row) {
    return std::ranges::count(patches.sources(row), Patches::kPadding) > 0;
  };
  if (std::ranges::all_of(rows, touches_padding))
    parts.emplace_back("only where the window touches padding");
  if (test.is_conv()) add_subset(parts, "batch item", items, g.batch);
  if (!test.is_conv()) add_subset(parts, "row", rows, g.rows());
  add_subset(parts, "group", groups, g.groups);
  if (g.group_outputs > 1) add_subset(parts, "channel", channels, g.output_channels());
  const int64_t width = g.group_outputs > 1 ? g.group_outputs : g.groups;
  const int64_t first = g.group_outputs > 1 ? first_in_group : *channels.begin();
  for (int64_t tile = 64; tile >= 2; tile /= 2) {
    if (width < tile || width % tile == 0 || first != width / tile * tile) continue;
    parts.push_back(fmt::format("the channel tail after a multiple of {}", tile));
    break;
  }
  if (test.is_conv() && g.output_pixels() > 1) add_subset(parts, "output pixel", rows, g.rows());
  if (test.threads == 1 || g.rows() < test.threads) return;
  std::set<int64_t> shares;
  for (const int64_t row : rows) shares.insert(row * test.threads / g.rows());
  add_subset(parts, "thread's share", shares, test.threads);
}

}  // namespace

std::string locate_errors(const Case& test, const Failure& failure) {
  if (failure.wrong.empty()) return "";
  std::vector<std::string> parts;
  if (test.is_concat()) {
    const Reference reference = reference_of(test);
    std::set<int64_t> inputs;
    for (const size_t i : failure.wrong) inputs.insert(reference.scaling_indices[i]);
    add_subset(parts, "input", inputs, std::ssize(test.inputs));
  } else {
    const bool is_earlier = failure.call < test.earlier_calls.size();
    locate_in_layer(is_earlier ? up_to_earlier_call(test, failure.call) : test, failure.wrong,
                    parts);
  }
  std::string text;
  for (const std::string& part : parts) text += (text.empty() ? "" : "; ") + part;
  if (!text.empty()) return text;
  return failure.wrong.size() == failure.got.size() ? "every output" : "scattered";
}

}  // namespace quantcheck
