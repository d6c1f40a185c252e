#include "oracle/conditions/condition.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <cstring>

#include "oracle/error.h"

namespace quantcheck {

// A condition is a tree. Corners and domains are evaluated hundreds of times for each case that
// runs, so the parser resolves all that it can: a word becomes a feature or a number, the name of a
// choice becomes its index, and an operator becomes a Kind. Only open text, such as a path, is
// compared as text.
struct Condition::Node {
  enum class Kind : uint8_t { word, arithmetic, comparison, negation, all, any };
  // A comparison is the set of the orders of its operands for which it holds.
  enum Order : uint8_t { kLess = 1, kEqual = 2, kGreater = 4 };

  std::string symbol;  // The symbol is an operator, or a word when there are no operands.
  std::vector<Node> operands;
  const Feature* feature = nullptr;
  Kind kind = Kind::word;
  uint8_t orders = 0;
  bool compares_text = false;
  bool compares_list = false;  // The comparison tests whether a list's entries equal a number.
  double number = 0;  // This is the constant as a number, or the index of the choice that it names.
  FeatureValue constant;

  bool is_joined() const { return kind == Kind::all || kind == Kind::any; }
};

namespace {

using Node = Condition::Node;

constexpr size_t kMaxLength = 4096;
constexpr int kMaxDepth = 64;
constexpr std::string_view kComparisons[] = {"==", "!=", "<", "<=", ">", ">="};
constexpr std::string_view kSums[] = {"+", "-"};
constexpr std::string_view kProducts[] = {"%", "*"};

bool is_word_letter(char c) {
  return std::isspace(static_cast<unsigned char>(c)) == 0 &&
         std::strchr("()<>=!%'\"&|", c) == nullptr;
}

struct Token {
  std::string text;
  bool quoted = false;
};

// Names such as avx512-vnni and 2.6.* are one word, so + - and * need spaces around them.
std::vector<Token> tokenize(std::string_view text) {
  if (text.size() > kMaxLength) throw Error(fmt::format("longer than {} characters", kMaxLength));
  std::vector<Token> tokens;
  for (size_t i = 0; i < text.size();) {
    const char c = text[i];
    size_t end = i + 1;
    if (c == '"' || c == '\'') {
      end = text.find(c, end);
      if (end == std::string_view::npos) throw Error("a quote is not closed");
      tokens.push_back({std::string(text.substr(i + 1, end - i - 1)), true});
      i = end + 1;
      continue;
    }
    while (is_word_letter(c) && end < text.size() && is_word_letter(text[end])) ++end;
    if (std::strchr("<>=!", c) != nullptr && text.substr(end, 1) == "=") ++end;
    if (std::isspace(static_cast<unsigned char>(c)) == 0)
      tokens.push_back({std::string(text.substr(i, end - i))});
    i = end;
  }
  return tokens;
}

[[noreturn]] void fail_on_word(const std::string& word) {
  std::vector<std::string_view> names;
  for (const Feature& feature : all_features()) names.push_back(feature.name);
  throw Error(fmt::format("'{}' is not a feature or a number; the nearest feature is '{}'", word,
                          nearest_name(names, word)));
}

bool is_text_feature(const Node& node) {
  return node.feature != nullptr && node.feature->is_text();
}

// kMaxDepth and kMaxLength bound the recursion from here on.
void resolve_number(Node& node) {
  for (Node& operand : node.operands) resolve_number(operand);
  if (is_text_feature(node)) throw Error(fmt::format("'{}' is text, not a number", node.symbol));
  if (!node.operands.empty() || node.feature != nullptr) return;
  double value = 0;
  const char* end = node.symbol.data() + node.symbol.size();
  const auto [stop, error] = std::from_chars(node.symbol.data(), end, value);
  if (find_name(std::array<std::string_view, 2>{"false", "true"}, node.symbol)) {
    value = lower_case(node.symbol) == "true" ? 1 : 0;
  } else if (error != std::errc() || stop != end || !std::isfinite(value)) {
    fail_on_word(node.symbol);
  }
  node.number = value;
}

void resolve_text(const Feature& feature, Node& other) {
  if (!other.operands.empty()) throw Error(fmt::format("'{}' is text, not a number", feature.name));
  // A path may well be named like a feature: `path == depthwise`.
  if (is_text_feature(other) && !feature.choices.empty()) return;
  other.feature = nullptr;
  other.constant = other.symbol;
  if (feature.choices.empty()) return;
  const auto index = find_name(feature.choices, other.symbol);
  if (!index) {
    throw Error(fmt::format("{} is one of {}, not '{}'", feature.name, list_names(feature.choices),
                            other.symbol));
  }
  other.constant = std::string(feature.choices[*index]);
  other.number = static_cast<double>(*index);
}

bool compares_text(std::string_view symbol, const Node& left, const Node& right) {
  // Comparing indices is enough to test whether a feature has the choice that a word names.
  const auto is_choice = [](const Node& feature, const Node& word) {
    return feature.feature != nullptr && !feature.feature->choices.empty() &&
           word.feature == nullptr;
  };
  const bool by_index =
      (symbol == "==" || symbol == "!=") && (is_choice(left, right) || is_choice(right, left));
  return (is_text_feature(left) || is_text_feature(right)) && !by_index;
}

uint8_t orders_of(std::string_view symbol) {
  if (symbol == "!=") return Node::kLess | Node::kGreater;
  return (symbol.starts_with('<') ? Node::kLess : 0) | (symbol.ends_with('=') ? Node::kEqual : 0) |
         (symbol.starts_with('>') ? Node::kGreater : 0);
}

bool is_list(const Node& node) {
  return node.feature != nullptr && node.feature->varies != nullptr;
}

class Parser {
 public:
  explicit Parser(std::string_view text) : tokens_(tokenize(text)) {}

  Node whole() {
    Node node = joined("or");
    if (next_ < tokens_.size()) throw Error(fmt::format("unexpected '{}'", tokens_[next_].text));
    return node;
  }

 private:
  std::optional<std::string> take(Names symbols) {
    if (next_ == tokens_.size() || tokens_[next_].quoted) return std::nullopt;
    const auto index = find_name(symbols, tokens_[next_].text);
    if (!index) return std::nullopt;
    ++next_;
    return std::string(symbols[*index]);
  }
  bool take(std::string_view symbol) { return take(Names(&symbol, 1)).has_value(); }

  Node joined(std::string_view word) {
    Node node{.symbol = std::string(word),
              .kind = word == "or" ? Node::Kind::any : Node::Kind::all};
    do {
      node.operands.push_back(word == "or" ? joined("and") : term());
    } while (take(word));
    return node.operands.size() == 1 ? Node(std::move(node.operands.front())) : node;
  }

  Node term() {
    if (++depth_ > kMaxDepth) throw Error(fmt::format("nested deeper than {} levels", kMaxDepth));
    Node node;
    if (take("not")) {
      node = {.symbol = "not", .operands = {term()}, .kind = Node::Kind::negation};
    } else if (take("(")) {
      node = joined("or");
      if (!take(")")) throw Error("a ')' is missing");
    } else {
      node = comparison();
    }
    --depth_;
    return node;
  }

  Node comparison() {
    Node left = arithmetic(kSums);
    const std::optional<std::string> symbol = take(kComparisons);
    if (!symbol) {
      resolve_number(left);
      const bool is_flag = left.feature != nullptr ? left.feature->type == Feature::Type::flag
                                                   : lower_case(left.symbol) == "true";
      if (is_flag) return left;
      throw Error(fmt::format("expected one of {} after '{}'", list_names(kComparisons),
                              tokens_[next_ - 1].text));
    }
    Node right = arithmetic(kSums);
    if (is_text_feature(left)) {
      resolve_text(*left.feature, right);
    } else if (is_text_feature(right)) {
      if (left.feature != nullptr)
        throw Error(fmt::format("'{}' is text, not a number", right.symbol));
      resolve_text(*right.feature, left);
    } else {
      resolve_number(left);
      resolve_number(right);
    }
    const bool is_text = compares_text(*symbol, left, right);
    const bool has_list = (*symbol == "==" || *symbol == "!=") && (is_list(left) || is_list(right));
    return {.symbol = *symbol,
            .operands = {std::move(left), std::move(right)},
            .kind = Node::Kind::comparison,
            .orders = orders_of(*symbol),
            .compares_text = is_text,
            .compares_list = has_list};
  }

  Node arithmetic(Names symbols) {
    const auto operand = [&] { return symbols[0] == "+" ? arithmetic(kProducts) : word(); };
    Node node = operand();
    while (const std::optional<std::string> symbol = take(symbols)) {
      Node right = operand();
      if (*symbol == "%" && right.symbol == "0") throw Error("a remainder by 0");
      Node parent{.symbol = *symbol, .kind = Node::Kind::arithmetic};
      parent.operands.push_back(std::move(node));
      parent.operands.push_back(std::move(right));
      node = std::move(parent);
    }
    return node;
  }

  Node word() {
    if (next_ == tokens_.size()) throw Error("ends where a feature or a value should follow");
    const Token& token = tokens_[next_++];
    if (!token.quoted && !is_word_letter(token.text[0])) {
      throw Error(fmt::format("unexpected '{}'", token.text));
    }
    return {token.text, {}, token.quoted ? nullptr : find_feature(token.text)};
  }

  std::vector<Token> tokens_;
  size_t next_ = 0;
  int depth_ = 0;
};

double calculate(const Node& node, const Subject& subject);

// NaN stands for a value that is not known, and arithmetic carries it along.
inline double number_of(const Node& node, const Subject& subject) {
  if (node.kind == Node::Kind::arithmetic) return calculate(node, subject);
  return node.feature != nullptr ? node.feature->number(subject) : node.number;
}

double calculate(const Node& node, const Subject& subject) {
  const double a = number_of(node.operands[0], subject);
  const double b = number_of(node.operands[1], subject);
  const char symbol = node.symbol[0];
  if (symbol == '%') return b == 0 ? a : a - b * std::floor(a / b);
  if (symbol == '*') return a * b;
  return symbol == '+' ? a + b : a - b;
}

// Text that matches as a glob is equal. Other text is ordered as version numbers are.
double text_order(const Node& node, const Subject& subject) {
  const auto text_at = [&](const Node& word) {
    return word.feature != nullptr ? word.feature->read(subject) : word.constant;
  };
  const FeatureValue left = text_at(node.operands[0]);
  const FeatureValue right = text_at(node.operands[1]);
  if (left.index() == 0 || right.index() == 0) return NAN;
  const auto& a = std::get<std::string>(left);
  const auto& b = std::get<std::string>(right);
  const bool equal = node.operands[0].feature == nullptr ? matches_glob(a, b) : matches_glob(b, a);
  return equal ? 0 : strverscmp(a.c_str(), b.c_str());
}

enum class Truth : uint8_t { no, unknown, yes };

Truth truth_of(bool holds) { return holds ? Truth::yes : Truth::no; }

Truth compare(const Node& node, const Subject& subject) {
  double order = node.compares_text
                     ? text_order(node, subject)
                     : number_of(node.operands[0], subject) - number_of(node.operands[1], subject);
  if (std::isnan(order)) return Truth::unknown;
  const auto varies = [&](const Node& side) {
    return is_list(side) && side.feature->varies(subject.test);
  };
  if (node.compares_list && std::ranges::any_of(node.operands, varies)) order = 1;
  const int bit = (order >= 0 ? 1 : 0) + (order > 0 ? 1 : 0);
  return truth_of((node.orders >> bit & 1) != 0);
}

// Works out `not`, `and` and `or`, and asks `truth_of_term` about everything else.
template <class TruthOfTerm>
Truth combine(const Node& node, const TruthOfTerm& truth_of_term) {
  if (node.kind < Node::Kind::negation) return truth_of_term(node);
  const Truth decisive = truth_of(node.kind == Node::Kind::any);
  Truth result = truth_of(node.kind != Node::Kind::any);
  for (const Node& operand : node.operands) {
    const Truth truth = operand.kind < Node::Kind::negation ? truth_of_term(operand)
                                                            : combine(operand, truth_of_term);
    if (truth == decisive || truth == Truth::unknown) result = truth;
    if (truth == decisive) break;
  }
  const bool flips = node.kind == Node::Kind::negation && result != Truth::unknown;
  return flips ? truth_of(result == Truth::no) : result;
}

Truth truth_of(const Node& node, const Subject& subject) {
  return combine(node, [&](const Node& term) {
    return term.kind == Node::Kind::word ? truth_of(number_of(term, subject) == 1)
                                         : compare(term, subject);
  });
}

std::span<const Node> terms_of(const Node& root) {
  return root.kind == Node::Kind::all ? root.operands : std::span(&root, 1);
}

void add_features(const Node& node, std::vector<const Feature*>& features) {
  if (node.feature != nullptr && std::ranges::count(features, node.feature) == 0)
    features.push_back(node.feature);
  for (const Node& operand : node.operands) add_features(operand, features);
}

std::string text_of(const Node& node) {
  if (node.operands.empty()) return node.symbol;
  std::string text = node.symbol == "not" ? "not " : "";
  for (const Node& operand : node.operands) {
    if (&operand != node.operands.data()) text += fmt::format(" {} ", node.symbol);
    text += operand.is_joined() ? fmt::format("({})", text_of(operand)) : text_of(operand);
  }
  return text;
}

}  // namespace

Condition Condition::parse(std::string_view text) {
  try {
    return {text, std::make_shared<const Node>(Parser(text).whole())};
  } catch (const Error& error) {
    throw Error(fmt::format("in condition '{}': {}", text.substr(0, 200), error.what()));
  }
}

Condition Condition::parse_about_cases(std::string_view text) {
  Condition condition = parse(text);
  for (const Feature* feature : condition.features()) {
    if (feature->type == Feature::Type::identity || feature->name == "path")
      throw Error(fmt::format("'{}' is the kernel's own, and no part of a case", feature->name));
  }
  return condition;
}

bool Condition::may_hold_for(Op op) const {
  // The subject's geometry is given, so only the operator of this case is ever read.
  const Case bare{.op = op};
  const Subject subject(bare, Geometry{});
  const auto truth_of_term = [&](const Node& term) {
    std::vector<const Feature*> read;
    add_features(term, read);
    return read == std::vector{find_feature("op")} ? truth_of(term, subject) : Truth::unknown;
  };
  return combine(*root_, truth_of_term) != Truth::no;
}

std::vector<Op> Condition::named_operators() const {
  std::vector<Op> named;
  for (const Condition& choice : named_choices()) {
    if (choice.features() != std::vector{find_feature("op")}) continue;
    for (const Node& word : choice.root_->operands) {
      const std::optional<Op> op = from_name<Op>(word.symbol);
      if (op && std::ranges::count(named, *op) == 0) named.push_back(*op);
    }
  }
  return named;
}

std::optional<bool> Condition::evaluate(const Subject& subject) const {
  if (!operators_.empty() && std::ranges::count(operators_, subject.test.op) == 0) return false;
  const Truth truth = truth_of(*root_, subject);
  return truth == Truth::unknown ? std::nullopt : std::optional(truth == Truth::yes);
}

int Condition::unmet_terms(const Subject& subject) const {
  return static_cast<int>(std::ranges::count_if(
      terms_of(*root_), [&](const Node& term) { return truth_of(term, subject) == Truth::no; }));
}

std::optional<std::string> Condition::explain_unmet(const Subject& subject) const {
  for (const Node& term : terms_of(*root_)) {
    if (truth_of(term, subject) != Truth::no) continue;
    std::vector<const Feature*> features;
    add_features(term, features);
    std::string text = text_of(term);
    for (const Feature* feature : features) {
      const bool varies = feature->varies != nullptr && feature->varies(subject.test);
      text += fmt::format(", and {} {} {}", feature->name, varies ? "varies, out to" : "is",
                          to_string(feature->read(subject)));
    }
    return text;
  }
  return std::nullopt;
}

std::vector<const Feature*> Condition::features() const {
  std::vector<const Feature*> features;
  add_features(*root_, features);
  return features;
}

std::vector<std::string> Condition::terms() const {
  std::vector<std::string> terms;
  const bool has_several = terms_of(*root_).size() > 1;
  for (const Node& term : terms_of(*root_))
    terms.push_back(has_several && term.symbol == "or" ? fmt::format("({})", text_of(term))
                                                       : text_of(term));
  return terms;
}

std::vector<Condition> Condition::named_choices() const {
  std::vector<Condition> choices;
  for (std::vector<const Node*> left{root_.get()}; !left.empty();) {
    const Node& node = *left.back();
    left.pop_back();
    if (node.is_joined()) {
      for (size_t i = node.operands.size(); i-- > 0;) left.push_back(&node.operands[i]);
    } else if (node.symbol == "==" && std::ranges::any_of(node.operands, is_text_feature)) {
      choices.push_back({text_of(node), std::shared_ptr<const Node>(root_, &node)});
    }
  }
  return choices;
}

bool matches_glob(const std::string& glob, const std::string& text) {
  return glob == text || fnmatch(glob.c_str(), text.c_str(), 0) == 0;
}

std::string quote_word(const std::string& text) {
  constexpr size_t kLongest = 200;
  if (text.size() > kLongest) return quote_word(text.substr(0, kLongest - 1) + "*");
  if (!text.empty() && std::ranges::all_of(text, is_word_letter)) return text;
  std::string inner = text;
  std::ranges::replace(inner, '"', '?');  // The glob for any one letter.
  return '"' + inner + '"';
}

}  // namespace quantcheck
