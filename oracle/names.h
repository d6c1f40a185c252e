// Spells enumerations for files, conditions and reports, and reads them back.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace quantcheck {

using Names = std::span<const std::string_view>;

// An enumeration takes part by declaring `Names names_of(Enum)`, in the order of its values.
template <class Enum>
std::string_view name_of(Enum value) {
  return names_of(Enum{})[static_cast<size_t>(value)];
}

// Finds the text among the names, ignoring letter case.
std::optional<size_t> find_name(Names names, std::string_view text);

template <class Enum>
std::optional<Enum> from_name(std::string_view text) {
  const std::optional<size_t> index = find_name(names_of(Enum{}), text);
  return index ? std::optional(static_cast<Enum>(*index)) : std::nullopt;
}

// Returns the name with the least edit distance to a misspelt word.
std::string_view nearest_name(Names names, std::string_view text);

// True if `text` differs from `name` by what could be a typing mistake.
bool is_near_miss(std::string_view text, std::string_view name);

std::string list_names(Names names);
std::string lower_case(std::string_view text);

}  // namespace quantcheck
