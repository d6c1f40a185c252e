// Features are the named facts about one call of a kernel, and this is their registry.
// docs/conditions.md lists them. Domains, --where, known findings, `fails if`, corners, traits and
// the fuzzer's feedback all read a case through these features alone.
#pragma once

#include <cmath>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "oracle/operator.h"

namespace quantcheck {

struct KernelIdentity {
  std::string name;
  std::string version;
  std::string isa;
};

// A Subject is what a condition is evaluated on. It borrows its arguments. Without a reference, the
// features of the data are unknown.
struct Subject {
  Subject(const KernelIdentity& identity, const Case& call, std::optional<std::string> path_name,
          const Reference* result);
  // This constructor makes a subject with no kernel and no data, whose sizes come from `sizes`.
  Subject(const Case& call, const Geometry& sizes);

  const KernelIdentity& kernel;
  const Case& test;
  std::optional<std::string> path;
  const Reference* reference = nullptr;
  Geometry geometry;
  std::array<int64_t, kMaxSpatialRank> output_sizes{1, 1, 1};
};

// The first alternative stands for "not known yet".
using FeatureValue = std::variant<std::monostate, double, std::string>;

struct Feature {
  enum class Type : uint8_t {
    identity,  // The feature is text that names the kernel.
    text,
    flag,    // The feature is 0 or 1.
    extent,  // The feature is a size, whose remainders may matter.
    bytes,   // The feature is a product of sizes.
    number,
    real,  // The feature need not be an integer, as a scale.
    data,  // The feature is a real number that depends on the tensors' values.
  };

  std::string name;
  Type type;
  // Gives a number, or an index into `choices`. It gives NaN while the value is not known.
  std::function<double(const Subject&)> number;
  Names choices{};  // A text feature with a closed set of values lists them here.
  // Any other text feature has this function in place of `number`.
  const std::string* (*open_text)(const Subject&) = nullptr;
  std::vector<Op> owners{};  // If some operators own the feature, it is 0 for all the others.

  // A feature of a list gives the entry that is farthest from 0. It has this function, which says
  // whether the entries differ. If they do, the feature equals no number.
  bool (*varies)(const Case&) = nullptr;

  bool is_text() const { return type == Type::identity || type == Type::text; }
  bool applies_to(Op op) const { return owners.empty() || std::ranges::count(owners, op) > 0; }
  FeatureValue read(const Subject& subject) const;
};

class FeatureList {
 public:
  // `read` takes a Subject, a Geometry or a Case, and gives a number or an enumerator.
  template <class Read>
  void add(std::string name, Feature::Type type, Read read, Names choices = {}) {
    const auto number = [read](const Subject& s) -> double {
      if constexpr (std::is_invocable_v<Read, const Subject&>) {
        return static_cast<double>(std::invoke(read, s));
      } else if constexpr (std::is_invocable_v<Read, const Geometry&>) {
        return static_cast<double>(std::invoke(read, s.geometry));
      } else {
        return static_cast<double>(std::invoke(read, s.test));
      }
    };
    add_feature({std::move(name), type, number, choices});
  }

  std::vector<Feature> features;
  // Features that are added now belong to this operator. Several operators may add one name.
  std::optional<Op> owner;

 private:
  void add_feature(Feature feature);

  // An owned feature reads the entry for the case's operator in its list here.
  using Readers = std::vector<std::function<double(const Subject&)>>;
  std::map<std::string, std::shared_ptr<Readers>> readers_;
};

// General features come before those of one axis, and shapes come before data. Where two features
// explain a bug equally well, `fails if` names the earlier one.
std::span<const Feature> all_features();
const Feature* find_feature(std::string_view name);

std::string to_string(const FeatureValue& value);

}  // namespace quantcheck
