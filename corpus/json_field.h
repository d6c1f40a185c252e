// A JSON value that knows its place in the file, so that every complaint can name it.
#pragma once

#include <initializer_list>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "oracle/case.h"

namespace quantcheck {

// Its functions throw Error as "field: what is wrong".
class Field {
 public:
  Field(const nlohmann::json& value, std::string path) : value_(&value), path_(std::move(path)) {}

  [[noreturn]] void fail(std::string_view message) const;

  // Requires an object, and names the nearest valid key to any other.
  void allow_keys(std::initializer_list<std::string_view> keys) const;
  // For an object that may have other keys, and the key of an object in it.
  void refuse_misspelling_of(std::string_view key) const;
  std::optional<Field> find(std::string_view key) const;  // A null counts as absent.
  Field at(std::string_view key) const;

  bool is_list() const;
  std::vector<Field> items() const;
  std::string text() const;
  bool flag() const;
  double number() const;
  int64_t integer(int64_t low = INT32_MIN, int64_t high = INT32_MAX) const;
  Shape integers() const;

  // A flat list, a list nested as `shape`, or one number that fills it. Floats are rounded to the
  // type.
  std::vector<double> data(const Shape& shape, DType type) const;

  template <class Enum>
  Enum name() const {
    const std::optional<Enum> value = from_name<Enum>(text());
    if (!value) fail("'" + text() + "' is not one of " + list_names(names_of(Enum{})));
    return *value;
  }

 private:
  const nlohmann::json* value_;
  std::string path_;
};

// Takes what editors and scripts write: UTF-8 or UTF-16 with a byte-order mark, comments and any
// letter case in keys. Refuses repeated keys and deep nesting.
nlohmann::json parse_json(std::string_view bytes, bool takes_comments = true);

std::string json_string(std::string_view text);

}  // namespace quantcheck
