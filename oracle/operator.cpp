#include "oracle/operator.h"

#include <fmt/format.h>

#include <algorithm>

#include "oracle/formats/formats.h"
#include "oracle/operators/errors.h"

namespace quantcheck {
namespace {

std::vector<const Attribute*> with_common(std::vector<const Attribute*> own) {
  std::ranges::copy(common_attributes(), std::back_inserter(own));
  return own;
}

}  // namespace

Names names_of(Op) {
  static constexpr std::string_view kNames[] = {
#define OPERATOR(name) #name,
#include "oracle/operators/list.inc"
#undef OPERATOR
  };
  return kNames;
}

std::vector<Op> all_operators() {
  std::vector<Op> all(names_of(Op{}).size());
  for (size_t i = 0; i < all.size(); ++i) all[i] = static_cast<Op>(i);
  return all;
}

const Operator& operator_of(Op op) {
  static const Operator* const modules[] = {
#define OPERATOR(name) &name##_operator(),
#include "oracle/operators/list.inc"
#undef OPERATOR
  };
  return *modules[static_cast<size_t>(op)];
}

std::span<const Attribute* const> all_attributes() {
  static const std::vector<const Attribute*> all = [] {
    std::vector<const Attribute*> list;
    for (const Op op : all_operators()) {
      for (const Attribute* attribute : operator_of(op).attributes) {
        if (std::ranges::count(list, attribute) == 0) list.push_back(attribute);
      }
    }
    return list;
  }();
  return all;
}

Operator::Operator(Operands given, std::vector<const Attribute*> own)
    : operands(given), attributes(with_common(std::move(own))) {}

bool Operator::has(const Attribute& attribute) const {
  return std::ranges::count(attributes, &attribute) > 0;
}

Geometry Operator::geometry(const Case& test, const Tensor& input) const {
  return {.op = test.op,
          .batch = input.shape.front(),
          .group_inputs = input.shape.back(),
          .group_outputs = output_shape(test, input).back()};
}

Interval Operator::error_range(const Case& test, const Reference& reference, size_t index,
                               const Precision& precision) const {
  // A value whose parameters stay the same is just copied.
  const Scaling& scaling = reference.scaling(index);
  if (scaling.unit == test.output.scale.value_or(0) &&
      scaling.zero_points == test.output.zero_point)
    return {0, 0};
  return either_way(scaling_error(test, reference, index, precision));
}

std::optional<std::string> Operator::find_unknown_format(const Formats& formats,
                                                         const Case& test) const {
  return find_undeclared_part(formats, test);
}

bool Operator::has_better_name_for(std::string_view feature) const {
  return feature == "group_inputs" || feature == "group_outputs" || feature == "depth" ||
         feature == "rows";
}

std::string Operator::noun(const Case& test) const {
  std::string name(name_of(test.op));
  std::ranges::replace(name, '_', ' ');
  return name;
}

std::vector<std::string> Operator::locate(const Case& test, std::span<const size_t> wrong) const {
  const Shape shape = output_shape(test, test.input());
  const int64_t per_item = element_count(shape) / shape.front();
  std::set<int64_t> items;
  std::set<int64_t> pixels;
  std::set<int64_t> channels;
  for (const int64_t i : wrong) {
    items.insert(i / per_item);
    pixels.insert(i / shape.back());
    channels.insert(i % shape.back());
  }
  std::vector<std::string> phrases;
  if (shape.size() > 1) add_subset(phrases, "batch item", items, shape.front());
  add_subset(phrases, "channel", channels, shape.back());
  if (operands.has_windows && per_item > shape.back())
    add_subset(phrases, "output pixel", pixels, element_count(shape) / shape.back());
  return phrases;
}

void Operator::add_subset(std::vector<std::string>& phrases, std::string_view name,
                          const std::set<int64_t>& wrong, int64_t count) {
  if (std::ssize(wrong) == count) return;
  const int64_t first = *wrong.begin();
  const int64_t last = *wrong.rbegin();
  if (first == last) {
    phrases.push_back(fmt::format("{} {} of {}", name, first, count));
  } else if (last - first + 1 < count) {
    phrases.push_back(fmt::format("{}s {} to {} of {}", name, first, last, count));
  }
}

bool Case::has_weights() const { return operator_of(op).operands.has_weights; }

Geometry geometry_of(const Case& test, const Tensor& input) {
  return operator_of(test).geometry(test, input);
}

Geometry geometry_of(const Case& test) { return geometry_of(test, test.input()); }

Shape output_shape(const Case& test, const Tensor& input) {
  return operator_of(test).output_shape(test, input);
}

Shape output_shape(const Case& test) { return output_shape(test, test.input()); }

double work_of(const Case& test) {
  int64_t values = element_count(output_shape(test));
  for (const Tensor& input : test.inputs) values += element_count(input.shape);
  return static_cast<double>(values) + multiply_adds(test);
}

}  // namespace quantcheck
