#include "cli/arguments.h"

#include <fmt/format.h>

#include <charconv>
#include <cmath>

namespace quantcheck {
namespace {

template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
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

}  // namespace quantcheck
