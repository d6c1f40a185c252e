// The named facts about one call of a kernel that conditions speak of. docs/conditions.md lists
// them.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "oracle/operators/geometry.h"
#include "oracle/reference.h"

namespace quantcheck {

struct KernelIdentity {
  std::string name;
  std::string version;
  std::string isa;
};

// Borrows everything. Features of the data are unknown without a reference.
struct Subject {
  Subject(const KernelIdentity& identity, const Case& call, std::optional<std::string> path_name,
          const Reference* result);

  const KernelIdentity& kernel;
  const Case& test;
  std::optional<std::string> path;
  const Reference* reference;
  Geometry geometry;
};

// The first alternative stands for "not known yet".
using FeatureValue = std::variant<std::monostate, double, std::string>;

struct Feature {
  enum class Type : uint8_t {
    identity,  // Text that names the kernel.
    text,
    flag,    // 0 or 1.
    extent,  // A size, whose remainders may matter.
    bytes,   // A product of sizes.
    number,
    data,  // A number that depends on the tensors' values.
  };

  std::string name;
  Type type;
  std::function<FeatureValue(const Subject&)> read;
  Names choices{};  // Of a text feature with a closed set of values.

  bool is_text() const { return type == Type::identity || type == Type::text; }
};

// General features come before those of one axis, and shapes before data.
std::span<const Feature> all_features();
const Feature* find_feature(std::string_view name);

std::string to_string(const FeatureValue& value);

}  // namespace quantcheck
