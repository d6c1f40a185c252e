#include "oracle/accuracy.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <ranges>

#include "oracle/error.h"

namespace quantcheck {
namespace {

using Takes = Declaration::Takes;

constexpr Declaration kDeclarations[] = {
    {"double_rounding", &Precision::double_rounding, Takes::nothing},
    {"zero_point_apart", &Precision::zero_point_apart, Takes::nothing},
    {"multiplier_bits", &Precision::multiplier_bits, Takes::bits, 7},
    {"multiplier_fraction_bits", &Precision::multiplier_fraction_bits, Takes::bits, 7},
    {"intermediate_bits", &Precision::intermediate_bits, Takes::bits, 15},
    {"exponential_bits", &Precision::exponential_bits, Takes::bits, 12},
    {"resize_weight_bits", &Precision::resize_weight_bits, Takes::bits, 7},
    {"resize_step_bits", &Precision::resize_step_bits, Takes::bits, 8},
    {"table_error", &Precision::table_error, Takes::steps, 32}};

constexpr std::string_view kBlanks = " \t\r\n";
constexpr double kMostTableError = 32768;

void skip_blanks(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
}

std::string_view take_word(std::string_view& text) {
  skip_blanks(text);
  const std::string_view word = text.substr(0, text.find_first_of(" \t\r\n=("));
  text.remove_prefix(word.size());
  skip_blanks(text);
  return word;
}

double take_number(const Declaration& declaration, std::string_view& text) {
  if (declaration.takes == Takes::nothing) return 1;
  if (!text.starts_with('=')) throw Error(fmt::format("write {} = NUMBER", declaration.name));
  text.remove_prefix(1);
  const std::string_view word = take_word(text);
  double value = NAN;
  if (std::from_chars(word.begin(), word.end(), value).ptr != word.end()) value = NAN;
  if (declaration.takes == Takes::steps) {
    if (value >= 0 && value <= kMostTableError) return value;
    throw Error(fmt::format("'{}' is not a number of steps from 0 to {}", word, kMostTableError));
  }
  if (value >= kFewestDeclaredBits && value <= kMostDeclaredBits && value == std::floor(value))
    return value;
  throw Error(fmt::format("'{}' is not a number of bits from {} to {}", word, kFewestDeclaredBits,
                          kMostDeclaredBits));
}

}  // namespace

std::span<const Declaration> all_declarations() { return kDeclarations; }

Accuracy::Clause Accuracy::parse_clause(std::string_view text) {
  const std::string name = lower_case(take_word(text));
  const Declaration* found = std::ranges::find(kDeclarations, name, &Declaration::name);
  if (found == std::end(kDeclarations)) {
    std::vector<std::string_view> names;
    for (const Declaration& declaration : kDeclarations) names.push_back(declaration.name);
    throw Error(fmt::format("'{}' is not one of {}", name, list_names(names)));
  }
  Clause clause{found->field, take_number(*found, text), std::nullopt};
  if (text.empty()) return clause;
  if (lower_case(take_word(text)) != "if")
    throw Error(fmt::format("only 'if CONDITION' or ';' may follow {}{}", name,
                            found->takes == Takes::nothing ? "" : " = NUMBER"));
  clause.where = Condition::parse_about_cases(text);
  return clause;
}

Accuracy::Accuracy(Rounding model, std::string_view clauses) : rounding(model) {
  Clauses parsed{std::string(clauses), {}};
  for (const auto part : std::views::split(clauses, ';')) {
    std::string_view text(part.begin(), part.end());
    skip_blanks(text);
    try {
      if (!text.empty()) parsed.list.push_back(parse_clause(text));
    } catch (const Error& error) {
      throw Error(
          fmt::format("clause {} of the accuracy: {}", parsed.list.size() + 1, error.what()));
    }
  }
  if (!parsed.list.empty()) clauses_ = std::make_shared<const Clauses>(std::move(parsed));
}

Precision Accuracy::precision_of(const Case& test, const Reference& reference) const {
  Precision precision{.double_rounding = may_round_twice(rounding) ? 1.0 : 0.0};
  if (!clauses_) return precision;
  const KernelIdentity any;
  const Subject subject(any, test, std::nullopt, &reference);
  for (const Clause& clause : clauses_->list) {
    if (!clause.where || clause.where->holds(subject)) precision.*clause.field = clause.value;
  }
  return precision;
}

}  // namespace quantcheck
