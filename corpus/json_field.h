// A Field is a JSON value that knows its place in the file, so that every error can name that
// place.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "oracle/case.h"

namespace quantcheck {

// The functions of a Field throw Error with the text "field: what is wrong".
class Field {
 public:
  Field(const nlohmann::json& value, std::string path) : value_(&value), path_(std::move(path)) {}

  [[noreturn]] void fail(std::string_view message) const;

  // Requires an object that has only these keys. The error for any other key suggests the nearest
  // valid one.
  void allow_keys(const std::vector<std::string_view>& keys) const;
  // Refuses a member that is an object and whose key is a near miss of `key`. Use this where
  // unknown keys are otherwise allowed.
  void refuse_misspelling_of(std::string_view key) const;
  std::optional<Field> find(std::string_view key) const;  // A null counts as absent.
  Field at(std::string_view key) const;

  bool is_list() const;
  bool is_text() const;
  bool is_flag() const;
  std::vector<Field> items() const;
  std::string text() const;
  bool flag() const;
  double number() const;
  int64_t integer(int64_t low = INT32_MIN, int64_t high = INT32_MAX) const;
  Shape integers() const;

  // Reads a flat list, a list that is nested as `shape`, or one number that fills the shape. Floats
  // are rounded to the type. A document that was built in memory may have its flat list as the
  // bytes of doubles.
  std::vector<double> data(const Shape& shape, DType type) const;

  int64_t choice(Names names) const;  // Gives the place of the text among the names.
  template <class Enum>
  Enum name() const {
    return static_cast<Enum>(choice(names_of(Enum{})));
  }

 private:
  const nlohmann::json* value_;
  std::string path_;
};

// Parses what editors and scripts write: UTF-8, or UTF-16 with a byte-order mark, with comments and
// with keys in any letter case. Refuses repeated keys and deep nesting.
nlohmann::json parse_json(std::string_view bytes, bool takes_comments = true);

std::string json_string(std::string_view text);

}  // namespace quantcheck
