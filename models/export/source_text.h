// Pieces of source code that the exported C files, C++ programs and Python scripts share.
#pragma once

#include "corpus/case_file.h"
#include "models/writing.h"

namespace quantcheck {

// Each of these lines marks a file as an export, so that is_export() can tell it from a user's own.
inline constexpr const char* kLastCommentOfC =
    "// Define CASE_DOUBLE_ROUNDING for a kernel that rounds twice, as gemmlowp does.\n";
inline constexpr const char* kLastCommentOfScript =
    "# Exits with status 1 if an output is wrong.\n";
inline constexpr const char* kLastCommentOfProgram =
    "// Prints the wrong outputs, or the crash, and exits with status 1.\n";
inline constexpr const char* kFirstLineOfReport = "<!-- Written by quantcheck export. -->\n";

// Describes the case and its finding, in lines that start with `comment` and cannot end it.
std::string heading_of(const CaseFile& file, std::string_view comment);

std::string indented(std::string_view text);

// Returns the C type that a kernel gets: a 16-bit float is its bits, and a code of under 8 bits has
// a byte to itself.
std::string_view c_type_of(DType type);
std::string float_literal(double value);

// Joins the items with commas. A line that would grow too long goes on after `indent`.
std::string wrapped_list(const std::vector<std::string>& items, std::string_view indent);

// Lists the numbers exactly, without brackets.
template <class List>
std::string number_list(const List& values, std::string_view indent = "    ") {
  std::vector<std::string> items;
  items.reserve(values.size());
  for (const auto value : values) {
    const double number = static_cast<double>(value) + 0.0;
    items.push_back(std::isinf(number) ? (number < 0 ? "-INFINITY" : "INFINITY")
                                       : fmt::to_string(number));
  }
  return wrapped_list(items, indent);
}

// These two return an initializer list, with its braces.
std::string float_list(const std::vector<float>& values);
template <class List = Shape>
std::string integer_list(const List& values) {
  return "{" + number_list(values) + "}";
}

// Returns one attribute for each spatial axis of a conv, and nothing for an FC.
Shape axis_values(const Case& test, int64_t Axis::* member);

}  // namespace quantcheck
