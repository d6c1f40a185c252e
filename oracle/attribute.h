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
    axis       // The value names an axis of the input. A file may count it from the end.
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
  // These are null for an attribute that is kept in Case::own_attributes.
  int64_t (*get_member)(const Case&, size_t axis) = nullptr;
  void (*set_member)(Case&, size_t axis, int64_t value) = nullptr;

  // These split the key at its dot. A key with no dot has an empty parent.
  std::string_view leaf() const { return key.substr(key.find('.') + 1); }
  std::string_view parent() const { return key.substr(0, leaf() == key ? 0 : key.find('.')); }
  size_t count(const Case& test) const { return kind == Kind::per_axis ? test.windows.size() : 1; }
  int64_t get(const Case& test, size_t axis = 0) const;
  void set(Case& test, int64_t value, size_t axis = 0) const;
  bool is_usual(std::span<const int64_t> values) const;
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
