#include "generators/explore/facts.h"

#include <algorithm>

#include "oracle/error.h"

namespace quantcheck {
namespace {

constexpr int64_t kLargestExactSize = 8;
constexpr int64_t kLargestShortSize = 16;
constexpr int64_t kLargestMediumSize = 64;
constexpr int kClassesOfSize = kLargestExactSize + 1 + 3 * 2;
constexpr int kClassesOfStep = 6;  // The last of these has every value over 4.

enum Relation : uint8_t { kUnrelated, kEqual, kOneApart, kMultiple, kOneOver, kRelations };

int class_of_size(int64_t size) {
  if (size <= kLargestExactSize) return static_cast<int>(std::max<int64_t>(size, 0));
  const int length = (size > kLargestShortSize ? 1 : 0) + (size > kLargestMediumSize ? 1 : 0);
  return static_cast<int>(kLargestExactSize) + 1 + 2 * length + (size % 8 == 0 ? 1 : 0);
}

// Every size is a multiple of 1, so sizes below 2 are only ever equal or one apart.
Relation relation_of(uint32_t a, uint32_t b) {
  const auto [least, most] = std::minmax(a, b);
  if (most - least <= 1) return most == least ? kEqual : kOneApart;
  if (least < 2 || most % least > 1) return kUnrelated;
  return most % least == 0 ? kMultiple : kOneOver;
}

struct Factor {
  enum class Kind : uint8_t { size, relation, choice, nonzero };

  Kind kind;
  const Feature* feature;
  int least_rank = 0;
  size_t a = 0;  // A relation compares the sizes of these two earlier factors.
  size_t b = 0;
  int first_fact = 0;
  int classes = 0;
};

class Factors {
 public:
  explicit Factors(Op op) {
    const Operator::Operands& operands = operator_of(op).operands;
    const bool is_filter = operands.has_weights && operands.has_windows;
    add_sizes({"batch", "rows", "input_channels", "output_channels"});
    if (!operands.has_windows) add_sizes({"rank"});
    if (operands.has_input_list) add_sizes({"inputs", "axis"});
    if (is_filter) add_sizes({"groups", "group_inputs", "group_outputs", "depth"});
    if (operands.has_windows) add_windows();
    for (const Feature& feature : all_features()) {
      const bool is_own = !feature.owners.empty() && feature.applies_to(op);
      if (is_own &&
          (feature.type == Feature::Type::extent || feature.type == Feature::Type::number))
        add_sizes({feature.name});
    }
    relate(is_filter ? "group_inputs" : "input_channels",
           is_filter ? "group_outputs" : "output_channels");
    relate(is_filter ? "batch" : "rows", is_filter ? "groups" : "output_channels");
    of_sizes = all.size();
    add_sizes({"threads"}, 0, kClassesOfStep);
    relate("rows", "threads");
    add_options({"input_zero_point", "clamp", "input_type", "output_type"});
    if (operands.has_windows) add_options({"layout"});
    if (operands.has_weights)
      add_options({"weight_zero_point", "earlier_calls", "bias", "granularity", "weight_type"});
    for (const Feature& feature : all_features()) {
      const bool is_own = !feature.owners.empty() && feature.applies_to(op);
      if (is_own && (feature.type == Feature::Type::flag || feature.type == Feature::Type::text))
        add_options({feature.name});
    }
  }

  std::vector<Factor> all;
  size_t of_sizes = 0;  // This many factors come before the options.
  int facts = 0;

 private:
  void add(Factor factor, size_t classes) {
    factor.first_fact = facts;
    factor.classes = static_cast<int>(classes);
    facts += factor.classes;
    all.push_back(factor);
    if (all.size() > Facts::kMostFactors || facts > static_cast<int>(Facts::kMostOfOperator))
      throw Error("an operator has too many facts");
  }

  void add_sizes(std::initializer_list<std::string> names, int least_rank = 0,
                 int classes = kClassesOfSize) {
    for (const std::string& name : names)
      add({Factor::Kind::size, find_feature(name), least_rank}, classes);
  }

  void add_options(std::initializer_list<std::string> names) {
    for (const std::string& name : names) {
      const Feature* feature = find_feature(name);
      add({feature->is_text() ? Factor::Kind::choice : Factor::Kind::nonzero, feature},
          feature->is_text() ? feature->choices.size() : 2);
    }
  }

  void relate(const std::string& first, const std::string& second) {
    const auto place_of = [&](const std::string& name) -> size_t {
      return std::ranges::find(all, find_feature(name), &Factor::feature) - all.begin();
    };
    const size_t a = place_of(first);
    const size_t b = place_of(second);
    add({Factor::Kind::relation, nullptr, std::max(all[a].least_rank, all[b].least_rank), a, b},
        kRelations);
  }

  // Kernels have little code of their own for a third axis, so that one has fewer factors.
  void add_windows() {
    add_sizes({"taps", "output_pixels"});
    for (const int rank : {1, 2}) {
      const std::string axis = rank == 1 ? "_w" : "_h";
      add_sizes({"in" + axis, "out" + axis, "kernel" + axis}, rank);
      add_sizes({"stride" + axis, "dilation" + axis, "pad_begin" + axis, "pad_end" + axis}, rank,
                kClassesOfStep);
      relate("in" + axis, "kernel" + axis);
      relate("in" + axis, "stride" + axis);
      relate("kernel" + axis, "stride" + axis);
      relate("pad_begin" + axis, "pad_end" + axis);
    }
    relate("in_h", "in_w");
    relate("kernel_h", "kernel_w");
    add_sizes({"out_d", "kernel_d"}, 3);
  }
};

const Factors& factors_of(Op op) {
  static const std::vector<Op> operators = all_operators();
  static const std::vector<Factors> factors(operators.begin(), operators.end());
  return factors[static_cast<size_t>(op)];
}

}  // namespace

Facts::Facts(const Subject& subject, bool with_options) {
  if (subject.geometry.batch == 0) return;
  const Factors& known = factors_of(subject.test.op);
  const auto factors = std::span(known.all).first(with_options ? known.all.size() : known.of_sizes);
  std::array<uint32_t, kMostFactors> sizes;
  for (size_t i = 0; i < factors.size(); ++i) {
    const Factor& factor = factors[i];
    if (subject.geometry.rank < factor.least_rank) continue;
    int value = 0;
    if (factor.kind == Factor::Kind::relation) {
      value = relation_of(sizes[factor.a], sizes[factor.b]);
    } else if (const double number = factor.feature->number(subject);
               factor.kind == Factor::Kind::size) {
      sizes[i] = static_cast<uint32_t>(std::clamp<double>(number, 0, UINT32_MAX));
      value = std::min(class_of_size(sizes[i]), factor.classes - 1);
    } else {
      value = static_cast<int>(factor.kind == Factor::Kind::choice ? number : number != 0);
    }
    numbers_[size_++] = static_cast<uint16_t>(factor.first_fact + value);
  }
}

size_t count_facts(Op op) { return factors_of(op).facts; }

}  // namespace quantcheck
