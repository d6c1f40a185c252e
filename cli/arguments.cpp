#include "cli/arguments.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <ranges>

#include "oracle/operators/form.h"
#include "oracle/validate.h"

namespace quantcheck {
namespace {

template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

// "1x2:3" is {{1, 2}, {3}}. A size that is not a positive number is 0.
std::vector<Shape> split_sizes(std::string text) {
  std::ranges::replace(text, ',', 'x');
  std::vector<Shape> shapes;
  for (const auto part : std::views::split(text, ':')) {
    Shape& shape = shapes.emplace_back();
    for (const auto size : std::views::split(part, 'x'))
      shape.push_back(std::max(parse_number<int32_t>({size.begin(), size.end()}).value_or(0), 0));
  }
  return shapes;
}

}  // namespace

Duration parse_duration(std::string_view option, std::string_view text) {
  constexpr std::pair<std::string_view, double> kUnits[] = {{"ms", 1},    {"s", 1e3},    {"m", 6e4},
                                                            {"h", 3.6e6}, {"d", 8.64e7}, {"", 1e3}};
  for (const auto& [suffix, milliseconds] : kUnits) {
    if (!text.ends_with(suffix)) continue;
    const double value =
        parse_number<double>(text.substr(0, text.size() - suffix.size())).value_or(0) *
        milliseconds;
    if (value >= 1 && value < 1e12) return Duration(std::llround(value));
  }
  throw Error(fmt::format("{}: '{}' is not a time such as 500ms, 30s, 10m or 8h", option, text));
}

int64_t parse_count(std::string_view option, std::string_view text, int64_t most) {
  const int64_t value = parse_number<int64_t>(text).value_or(0);
  if (value >= 1 && value <= most) return value;
  throw Error(fmt::format("{}: '{}' is not a whole number from 1 to {}", option, text, most));
}

uint64_t parse_seed(std::string_view text) {
  if (const auto seed = parse_number<uint64_t>(text)) return *seed;
  throw Error(fmt::format("--seed: '{}' is not a whole number from 0 to 2^64 - 1", text));
}

void parse_shard(std::string_view text, Arguments& arguments) {
  const size_t slash = text.find('/');
  const int64_t index = parse_number<int32_t>(text.substr(0, slash)).value_or(-1);
  const int64_t count = slash == std::string_view::npos
                            ? 0
                            : parse_number<int32_t>(text.substr(slash + 1)).value_or(0);
  if (count < 1 || index < 0 || index > count) {
    throw Error(
        fmt::format("--shard: '{}' is not I/N with I from 0 to N - 1, or from 1 to N", text));
  }
  arguments.shard = index % count;
  arguments.shards = count;
}

Geometry parse_layer(std::string_view text) {
  const std::vector<Shape> parts = split_sizes(lower_case(std::string(text)));
  const auto is_sized = [](const Shape& shape) {
    return !shape.empty() && std::ranges::count(shape, 0) == 0;
  };
  const bool has_sizes = !parts.empty() && std::ranges::all_of(parts, is_sized);
  if (has_sizes && parts.size() == 1 && parts[0].size() == 3)
    return {.op = Op::fully_connected,
            .batch = parts[0][0],
            .group_inputs = parts[0][1],
            .group_outputs = parts[0][2]};
  const bool has_stride = parts.size() == 3 && parts[2].size() == 1;
  const auto rank = has_sizes ? static_cast<int>(parts[0].size()) - 2 : 0;
  if (rank < 1 || rank > kMaxSpatialRank || (parts.size() != 2 && !has_stride) ||
      parts[1].size() != parts[0].size())
    throw Error(fmt::format(
        "--shape: '{}' is neither an FC's rows, depth and outputs, as in 1x4096x4096, nor a conv's "
        "NHWC input, OHWI weights and optional stride, as in 1x56x56x64:128x3x3x64:2",
        text));
  const Shape& input = parts[0];
  const Shape& weights = parts[1];
  const int64_t groups = input.back() / weights.back();
  if (input.back() % weights.back() != 0 || weights.front() % groups != 0)
    throw Error(fmt::format("--shape: '{}' does not divide the channels into equal groups", text));
  Geometry geometry{Op::conv, rank,           input.front(),
                    groups,   weights.back(), weights.front() / groups};
  for (int i = 0; i < rank; ++i) {
    Axis& axis = geometry.axes[i] = {{has_stride ? parts[2][0] : 1}, input[i + 1], weights[i + 1]};
    pad_to_same(axis, axis.size, axis.kernel, Form::Padding::same_upper);
  }
  return geometry;
}

}  // namespace quantcheck
