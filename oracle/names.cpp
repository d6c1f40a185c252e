#include "oracle/names.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>
#include <vector>

namespace quantcheck {
namespace {

size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replaced = diagonal + (letter == to[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return lower;
}

std::optional<size_t> find_name(Names names, std::string_view text) {
  const std::string wanted = lower_case(text);
  for (size_t i = 0; i < names.size(); ++i) {
    if (lower_case(names[i]) == wanted) return i;
  }
  return std::nullopt;
}

std::string_view nearest_name(Names names, std::string_view text) {
  const std::string wanted = lower_case(text.substr(0, 64));
  return *std::ranges::min_element(
      names, {}, [&](std::string_view name) { return edit_distance(wanted, lower_case(name)); });
}

bool is_near_miss(std::string_view text, std::string_view name) {
  return text != name && edit_distance(lower_case(text.substr(0, 64)), lower_case(name)) <= 2;
}

std::string list_names(Names names) { return fmt::to_string(fmt::join(names, ", ")); }

}  // namespace quantcheck
