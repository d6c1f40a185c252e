// Conditions on features, for --where, domains and known findings: docs/conditions.md.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "oracle/conditions/features.h"

namespace quantcheck {

class Condition {
 public:
  struct Node;

  // Throws Error, naming the word at fault.
  static Condition parse(std::string_view text);

  // Nothing where the answer depends on a feature that is not known yet.
  std::optional<bool> evaluate(const Subject& subject) const;
  bool holds(const Subject& subject) const { return evaluate(subject) == true; }

  // How many of the terms that `and` joins at the top are false.
  int unmet_terms(const Subject& subject) const;
  // The first of those with its features' values, as in "batch > 0, and batch is 0"; or nothing.
  std::optional<std::string> explain_unmet(const Subject& subject) const;

  const std::string& text() const { return text_; }
  std::vector<const Feature*> features() const;
  // The terms that `and` joins at the top.
  std::vector<std::string> terms() const;
  // Each choice that it offers by name, such as the two in "op == conv or op == concat".
  std::vector<Condition> named_choices() const;

 private:
  Condition(std::string_view text, std::shared_ptr<const Node> root)
      : text_(text), root_(std::move(root)) {}

  std::string text_;
  std::shared_ptr<const Node> root_;
};

// `*` matches any text, slashes too.
bool matches_glob(const std::string& glob, const std::string& text);

// Text as a condition must spell it. Long text becomes a glob for its start.
std::string quote_word(const std::string& text);

}  // namespace quantcheck
