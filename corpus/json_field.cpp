#include "corpus/json_field.h"

#include <fmt/format.h>
#include <iconv.h>

#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "oracle/error.h"

namespace quantcheck {
namespace {

using nlohmann::json;

constexpr int kMaxNesting = 32;

std::string excerpt(const json& value) {
  if (value.is_structured()) return value.is_array() ? "a list" : "an object";
  return value.dump(-1, ' ', true, json::error_handler_t::replace).substr(0, 60);
}

std::string from_utf16(std::string bytes) {
  std::string text(bytes.size() * 2, '\0');
  char* in = bytes.data();
  char* out = text.data();
  size_t in_left = bytes.size();
  size_t out_left = text.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  if (in_left > 0) throw Error(fmt::format("is not valid UTF-16 at byte {}", in - bytes.data()));
  return text.erase(text.size() - out_left);
}

// A Trail follows the parser, so that a syntax error can name its field.
class Trail {
 public:
  bool operator()(int depth, json::parse_event_t event, json& parsed) {
    using enum json::parse_event_t;
    if (depth > kMaxNesting) throw Error(fmt::format("nested deeper than {} levels", kMaxNesting));
    if (event == object_start) objects_.emplace_back();
    if (event == object_end) objects_.pop_back();
    if (event == key) {
      objects_.back().key = lower_case(parsed.get<std::string>());
      if (!objects_.back().seen.insert(objects_.back().key).second) {
        throw Error(path() + "is given twice");
      }
    }
    return true;
  }

  std::string path() const {
    std::string text;
    for (const Object& object : objects_) {
      if (!object.key.empty()) text += (text.empty() ? "" : ".") + object.key;
    }
    return text.empty() ? text : text + ": ";
  }

 private:
  struct Object {
    std::string key;
    std::set<std::string> seen;
  };
  std::vector<Object> objects_;
};

// Returns NaN for anything but a number or the name of an infinity.
double number_in(const json& item) {
  if (item.is_number()) return item.get<double>();
  return item == "inf" ? HUGE_VAL : item == "-inf" ? -HUGE_VAL : NAN;
}

bool fits(double value, DType type) {
  return is_value_of(type, is_float(type) ? round_to(type, value) : value);
}

}  // namespace

json parse_json(std::string_view bytes, bool takes_comments) {
  std::string decoded;
  if (bytes.starts_with("\xFE\xFF") || bytes.starts_with("\xFF\xFE"))
    bytes = decoded = from_utf16(std::string(bytes));
  // The parser would take a NUL byte for the end of the file.
  if (bytes.find('\0') != std::string_view::npos)
    throw Error("is not JSON text: it has NUL bytes, as UTF-16 without a byte-order mark does");
  Trail trail;
  try {
    return json::parse(bytes, std::ref(trail), true, takes_comments);
  } catch (const json::exception& error) {
    const std::string_view what = error.what();
    throw Error(
        fmt::format("{}not valid JSON: {}", trail.path(), what.substr(what.find("] ") + 2, 240)));
  }
}

std::string json_string(std::string_view text) {
  return json(text).dump(-1, ' ', false, json::error_handler_t::replace);
}

void Field::fail(std::string_view message) const {
  throw Error(fmt::format("{}{}{}", path_, path_.empty() ? "" : ": ", message));
}

void Field::allow_keys(const std::vector<std::string_view>& keys) const {
  if (!value_->is_object()) fail("expected an object, not " + excerpt(*value_));
  const Names names(keys.begin(), keys.size());
  for (const auto& item : value_->items()) {
    if (find_name(names, item.key())) continue;
    fail(fmt::format("unknown key {}; the nearest valid one is \"{}\"", excerpt(item.key()),
                     nearest_name(names, item.key())));
  }
}

void Field::refuse_misspelling_of(std::string_view key) const {
  for (const auto& item : value_->items()) {
    if (item.value().is_object() && is_near_miss(lower_case(item.key()), key))
      fail(fmt::format("unknown key {}; did you mean \"{}\"?", excerpt(item.key()), key));
  }
}

std::optional<Field> Field::find(std::string_view key) const {
  if (!value_->is_object()) fail("expected an object, not " + excerpt(*value_));
  for (const auto& item : value_->items()) {
    if (lower_case(item.key()) != key || item.value().is_null()) continue;
    return Field(item.value(), path_.empty() ? std::string(key) : fmt::format("{}.{}", path_, key));
  }
  return std::nullopt;
}

Field Field::at(std::string_view key) const {
  if (std::optional<Field> field = find(key)) return *field;
  throw Error(fmt::format("{}{}{}: is missing", path_, path_.empty() ? "" : ".", key));
}

bool Field::is_list() const { return value_->is_array() || value_->is_binary(); }
bool Field::is_text() const { return value_->is_string(); }

std::vector<Field> Field::items() const {
  if (!is_list()) fail("expected a list, not " + excerpt(*value_));
  std::vector<Field> items;
  for (const json& item : *value_)
    items.emplace_back(item, fmt::format("{}[{}]", path_, items.size()));
  return items;
}

std::string Field::text() const {
  if (!value_->is_string()) fail("expected text, not " + excerpt(*value_));
  return value_->get<std::string>();
}

bool Field::is_flag() const { return value_->is_boolean(); }

bool Field::flag() const {
  if (!is_flag()) fail("must be true or false");
  return value_->get<bool>();
}

double Field::number() const {
  if (!value_->is_number()) fail("expected a number, not " + excerpt(*value_));
  return value_->get<double>();
}

int64_t Field::integer(int64_t low, int64_t high) const {
  const double value = number();
  if (value != std::trunc(value)) fail("expected an integer, not " + excerpt(*value_));
  if (value < static_cast<double>(low) || value > static_cast<double>(high)) {
    fail(fmt::format("{} is outside {} to {}", excerpt(*value_), low, high));
  }
  return static_cast<int64_t>(value);
}

int64_t Field::choice(Names names) const {
  const std::optional<size_t> index = find_name(names, text());
  if (!index) fail("'" + text() + "' is not one of " + list_names(names));
  return static_cast<int64_t>(*index);
}

Shape Field::integers() const {
  Shape values;
  for (const Field& item : items()) values.push_back(item.integer());
  return values;
}

std::vector<double> Field::data(const Shape& shape, DType type) const {
  std::vector<double> values;
  const auto refuse = [&](std::string_view item) {
    fail(
        fmt::format("{} (value {}) is not in the range of {}", item, values.size(), name_of(type)));
  };
  const auto add = [&](double value) {
    const bool is_held = fits(value, type) || (is_float(type) && std::isinf(value));
    if (is_held) values.push_back(is_float(type) ? round_to(type, value) : value);
    return is_held;
  };
  // Each level of lists is replaced by its items, until only the values are left.
  const bool nested = value_->is_array() && !value_->empty() && value_->front().is_array();
  const size_t levels = nested ? shape.size() : (value_->is_array() ? 1 : 0);
  std::vector<const json*> level{value_};
  for (size_t axis = 0; axis < levels; ++axis) {
    for (const json* list : std::exchange(level, {})) {
      if (nested && (!list->is_array() || std::ssize(*list) != shape[axis])) {
        fail(fmt::format("is not nested as its shape {} is, at axis {}", to_string(shape), axis));
      }
      for (const json& item : *list) level.push_back(&item);
    }
  }
  values.reserve(value_->is_binary() ? value_->get_binary().size() / sizeof(double) : level.size());
  for (const json* item : level) {
    if (!item->is_binary()) {
      if (!add(number_in(*item))) refuse(excerpt(*item));
      continue;
    }
    const json::binary_t& bytes = item->get_binary();
    for (size_t i = 0; i + sizeof(double) <= bytes.size(); i += sizeof(double)) {
      double value = 0;
      std::memcpy(&value, &bytes[i], sizeof value);
      if (!add(value)) refuse(fmt::to_string(value));
    }
  }
  const int64_t count = element_count(shape);
  if (!is_list()) values.resize(count, values.front());
  if (std::ssize(values) != count) {
    fail(fmt::format("has {} values, and shape {} needs {}", values.size(), to_string(shape),
                     count));
  }
  return values;
}

}  // namespace quantcheck
