// A Condition is a test on the features of a case. --where, domains and known findings are written
// as conditions. docs/conditions.md describes the language.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "oracle/conditions/features.h"

namespace quantcheck {

class Condition {
 public:
  struct Node;

  // Throws an Error that names the wrong word, if the text is not a condition.
  static Condition parse(std::string_view text);
  // This also refuses the features that belong to a kernel, such as `path`.
  static Condition parse_about_cases(std::string_view text);

  // Returns nullopt if the answer depends on a feature that is not known yet.
  std::optional<bool> evaluate(const Subject& subject) const;
  bool holds(const Subject& subject) const { return evaluate(subject) == true; }

  // Counts the terms() that are false.
  int unmet_terms(const Subject& subject) const;
  // Describes the first false term with its features' values, as in "batch > 0, and batch is 0".
  // Returns nullopt if no term is false.
  std::optional<std::string> explain_unmet(const Subject& subject) const;

  const std::string& text() const { return text_; }
  std::vector<const Feature*> features() const;
  // Splits the condition at each top-level `and`.
  std::vector<std::string> terms() const;
  // Lists each choice that the condition offers by name, such as the two in "op == conv or op ==
  // concat".
  std::vector<Condition> named_choices() const;
  // Lists the operators among those choices.
  std::vector<Op> named_operators() const;
  // False if the condition is false for every case of the operator, by its terms on `op` alone.
  bool may_hold_for(Op op) const;
  // Makes the condition false for every other operator. Its text stays the same.
  void limit_to(std::vector<Op> operators) { operators_ = std::move(operators); }

 private:
  Condition(std::string_view text, std::shared_ptr<const Node> root)
      : text_(text), root_(std::move(root)) {}

  std::string text_;
  std::shared_ptr<const Node> root_;
  std::vector<Op> operators_;  // This is empty if there is no limit.
};

// In a glob, `*` matches any text, including slashes.
bool matches_glob(const std::string& glob, const std::string& text);

// Quotes text for use in a condition. Long text becomes a glob that matches its start.
std::string quote_word(const std::string& text);

}  // namespace quantcheck
