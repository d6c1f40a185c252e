// The attributes of an operator are everything about a case that is not a tensor.
//
// Each attribute is one Attribute value, and an operator lists those that it has. Validation, the
// case file, the fuzzer's raw format, the worker's messages, the C++ API, describe() and the
// shrinker all loop over that list, so a new attribute needs no code in any of them.
#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "oracle/case.h"

namespace quantcheck {

inline constexpr int64_t kMaxAttribute = int64_t{1} << 20;

struct Attribute {
  enum class Kind : uint8_t {
    single,
    per_axis,  // The attribute has one value for each spatial axis.
    axis,      // The value names an axis of the input. A file may count it from the end.
    real,      // The value holds the bits of a finite float32.
    list,      // The attribute has any number of values, and its operator checks how many.
    axes       // This is a list whose values each name an axis.
  };
  enum class InFile : uint8_t { unless_usual, always, required };
  // These two can stand in `field` for an attribute that has no field in qc_problem.
  static constexpr int kNamed = -1;   // The kernel finds it in qc_problem.attributes.
  static constexpr int kHidden = -2;  // The kernel does not get it.

  std::string_view key;  // This is the case file's key. "a.b" is the key b inside the object a.
  Kind kind = Kind::single;
  int64_t least = 0;
  int64_t most = kMaxAttribute;
  int64_t usual = least;  // An attribute that is left out has this value.
  Names choices{};        // If an attribute has choices, a file spells its value as one of them.
  InFile in_file = InFile::unless_usual;
  std::string_view label = key;  // Descriptions and edits use this name.
  int field = kNamed;            // This is an offset in qc_problem.
  // Few libraries have such an attribute, so a kernel gets an unusual value only if its domain
  // mentions the feature of the same name.
  bool is_on_request = false;
  // These are null for an attribute that is kept in Case::own_attributes.
  int64_t (*get_member)(const Case&, size_t axis) = nullptr;
  void (*set_member)(Case&, size_t axis, int64_t value) = nullptr;

  // These split the key at its dot. A key with no dot has an empty parent.
  std::string_view leaf() const { return key.substr(key.find('.') + 1); }
  std::string_view parent() const { return key.substr(0, leaf() == key ? 0 : key.find('.')); }
  bool is_list() const { return kind == Kind::list || kind == Kind::axes; }
  size_t count(const Case& test) const;
  int64_t get(const Case& test, size_t axis = 0) const;
  void set(Case& test, int64_t value, size_t axis = 0) const;
  bool is_usual(std::span<const int64_t> values) const;

  const Shape& list(const Case& test) const;
  void set_list(Case& test, Shape values) const;
  float real(const Case& test) const { return real_of(get(test)); }
  void set_real(Case& test, float value) const { set(test, std::bit_cast<int32_t>(value + 0.0F)); }
  static float real_of(int64_t bits) { return std::bit_cast<float>(static_cast<int32_t>(bits)); }
};

// These are members of Case, and any operator may list them.
namespace attributes {
extern const Attribute kLayout, kGroups, kStrides, kDilations, kPadsBegin, kPadsEnd, kOutputPadding,
    kAxis, kInputGap, kOutputGap, kQuantizer, kSums, kThreads;
}

// Lists the attributes that every operator has, besides its own.
std::span<const Attribute* const> common_attributes();

// Calls `visit` for each attribute of the case's operator, with the values that files and kernels
// see. The case must have valid shapes.
using AttributeVisitor = std::function<void(const Attribute&, std::span<const int64_t> values)>;
void for_each_attribute(const Case& test, const AttributeVisitor& visit);

}  // namespace quantcheck
