// Concat joins its inputs along one axis, and requantizes each to the output's scale and zero
// point.
//
// A kernel sees the output as `outer_size` slabs. Each slab holds one run of values from every
// input, so the lengths of the runs decide which loops and tails the kernel takes.
#include <algorithm>

#include "oracle/conditions/features.h"
#include "oracle/formats/formats.h"
#include "oracle/validator.h"

namespace quantcheck {
namespace {

bool is_concat_type(DType type) { return is_8_bit(type) || type == DType::s32; }

int64_t outer_size(const Case& test) {
  const Shape& shape = test.input().shape;
  return element_count(Shape(shape.begin(), shape.begin() + test.axis));
}

int64_t inner_size(const Case& test) {
  const Shape& shape = test.input().shape;
  return element_count(Shape(shape.begin() + test.axis + 1, shape.end()));
}

// Gives the shortest and the longest run.
std::pair<int64_t, int64_t> run_lengths(const Case& test) {
  const auto extent = [&](const Tensor& input) { return input.shape[test.axis]; };
  const auto [least, most] = std::ranges::minmax_element(test.inputs, {}, extent);
  return {extent(*least) * inner_size(test), extent(*most) * inner_size(test)};
}

class Concat final : public Operator {
 public:
  Concat() : Operator({.has_input_list = true, .has_strides = true}, {&attributes::kAxis}) {}

  void validate(const Case& test, Validator& v) const override {
    for (size_t i = 0; i < test.inputs.size(); ++i) {
      const std::string field = fmt::format("inputs[{}]", i);
      const Tensor& input = test.inputs[i];
      v.input(field, input, is_concat_type(input.dtype), Validator::Empty::anywhere);
      if (!v.ok()) return;
      Shape expected = test.input().shape;
      if (input.shape.size() == expected.size()) expected[test.axis] = input.shape[test.axis];
      if (input.shape == expected) continue;
      v.require(false, field, ".shape", "{} differs from the first input's {} off axis {}",
                to_string(input.shape), to_string(test.input().shape), test.axis);
    }
    if (v.ok()) v.size_limit("inputs", "", output_shape(test, test.input()));
    v.require(is_concat_type(test.output.dtype), "output", ".dtype",
              "concat writes u8, s8 or s32, not {}", name_of(test.output.dtype));
    v.require(test.output.scale.has_value(), "output", ".scale", "is missing");
    v.output("output", test.output, true);
  }

  Shape output_shape(const Case& test, const Tensor& first) const override {
    Shape shape = first.shape;
    shape[test.axis] = 0;
    for (const Tensor& input : test.inputs) shape[test.axis] += input.shape[test.axis];
    return shape;
  }

  // Each input has a scaling of its own.
  Reference reference(const Case& test, const Tensor& first) const override {
    Reference result{.shape = output_shape(test, first)};
    for (const Tensor& input : test.inputs)
      result.scalings.push_back({.unit = input.scale[0],
                                 .power_of_two = is_power_of_two(input.scale[0]),
                                 .zero_points = static_cast<double>(input.zero_point[0])});
    if (element_count(result.shape) == 0) return result;
    result.sums.reserve(element_count(result.shape));
    result.scaling_indices.reserve(element_count(result.shape));
    for (int64_t slab = 0, slabs = outer_size(test); slab < slabs; ++slab) {
      for (uint32_t source = 0; source < test.inputs.size(); ++source) {
        const Tensor& input = test.inputs[source];
        const int64_t length = std::ssize(input.data) / slabs;
        for (int64_t i = slab * length; i < (slab + 1) * length; ++i)
          result.sums.push_back(static_cast<double>(input.data[i]) - input.zero_point[0]);
        result.scaling_indices.insert(result.scaling_indices.end(), length, source);
      }
    }
    return result;
  }

  void add_features(FeatureList& list) const override {
    using enum Feature::Type;
    list.add("last_axis", flag,
             [](const Case& t) { return t.axis + 1 == std::ssize(t.input().shape); });
    list.add("outer_size", extent, outer_size);
    list.add("inner_size", extent, inner_size);
    list.add("shortest_run", extent, [](const Case& t) { return run_lengths(t).first; });
    list.add("longest_run", extent, [](const Case& t) { return run_lengths(t).second; });
  }

  std::vector<Trait> traits() const override { return {{"concat", "op == concat"}}; }

  // A concat's s32 tensors need no declaration.
  std::optional<std::string> find_unknown_format(const Formats& formats,
                                                 const Case&) const override {
    // A kernel for encodings or for an input's rows takes 8-bit inputs too, but only in an FC.
    if (std::ranges::any_of(formats.inputs, is_8_bit) && !formats.weights.empty() &&
        formats.has(InputScales::tensor))
      return std::nullopt;
    return "8-bit inputs with one scale, which a concat needs";
  }

  std::vector<std::string> locate(const Case& test, std::span<const size_t> wrong) const override {
    const Reference right = reference(test, test.input());
    std::set<int64_t> inputs;
    for (const size_t i : wrong) inputs.insert(right.scaling_indices[i]);
    std::vector<std::string> phrases;
    add_subset(phrases, "input", inputs, std::ssize(test.inputs));
    return phrases;
  }
};

}  // namespace

const Operator& concat_operator() {
  static const Concat module;
  return module;
}

}  // namespace quantcheck
