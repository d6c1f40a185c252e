// rearrange only moves values. `movement` says how, and which attributes the case has:
//
//   reshape    keeps the row-major order, and gives it `new_shape`
//   transpose  makes the input's axis permutation[i] the output's axis i
//   slice      takes `new_shape` elements on each axis, from `starts` in `steps`
//   gather     takes the slices `indices` of `gather_axis`
#include "oracle/operators/walk.h"
#include "oracle/operators/weightless.h"

namespace quantcheck {
namespace {

using attributes::kGatherAxis;
using attributes::kIndices;
using attributes::kMovement;
using attributes::kNewShape;
using attributes::kPermutation;
using attributes::kStarts;
using attributes::kSteps;

// A View says where each output of a reshape, a transpose or a slice lies in the input.
struct View {
  int64_t first = 0;
  Shape strides;
};

View view_of(const Case& test, const Shape& output) {
  const Shape strides = row_major_strides(test.input().shape);
  if (movement_of(test) == Movement::reshape) return {0, row_major_strides(output)};
  View view;
  for (size_t i = 0; i < output.size(); ++i) {
    if (movement_of(test) == Movement::transpose) {
      view.strides.push_back(strides[kPermutation.list(test)[i]]);
    } else {
      view.first += kStarts.list(test)[i] * strides[i];
      view.strides.push_back(kSteps.list(test)[i] * strides[i]);
    }
  }
  return view;
}

class Rearrange final : public Weightless {
 public:
  explicit Rearrange(Op op)
      : Weightless(
            op, {.has_clamp = false},
            {&kMovement, &kNewShape, &kPermutation, &kStarts, &kSteps, &kGatherAxis, &kIndices}) {}

  void validate(const Case& test, Validator& v) const override {
    using enum Movement;
    validate_codes(test, v);
    const Movement movement = movement_of(test);
    const std::string_view name = kMovement.choices[kMovement.get(test)];
    const auto expect = [&](const Attribute& list, bool is_needed) {
      v.require((list.count(test) > 0) == is_needed, list.key, "", "a {} {}", name,
                is_needed ? "needs it" : "has none");
    };
    expect(kNewShape, movement == reshape || movement == slice);
    expect(kPermutation, movement == transpose);
    expect(kStarts, movement == slice);
    expect(kSteps, movement == slice);
    expect(kIndices, movement == gather);
    v.require(movement == gather || kGatherAxis.get(test) == 0, kGatherAxis.key, "",
              "a {} has none", name);
    if (v.ok()) validate_movement(test, v);
    if (!v.ok()) return;
    const Shape shape = output_shape(test, test.input());
    v.size_limit("output", "", shape);
    const bool has_empty_row =
        std::find(shape.begin() + (shape.size() > 1 ? 1 : 0), shape.end(), 0) != shape.end();
    v.require(!has_empty_row, "output", "", "would be {}, and only a batch may be empty",
              to_string(shape));
  }

  Shape output_shape(const Case& test, const Tensor& input) const override {
    Shape shape = input.shape;
    if (movement_of(test) == Movement::gather) {
      shape[kGatherAxis.get(test)] = std::ssize(kIndices.list(test));
    } else if (movement_of(test) == Movement::transpose) {
      for (size_t i = 0; i < shape.size(); ++i) shape[i] = input.shape[kPermutation.list(test)[i]];
    } else {
      shape = kNewShape.list(test);
    }
    return shape;
  }

  Reference reference(const Case& test, const Tensor& input) const override {
    Reference result{.shape = output_shape(test, input), .scalings = {scaling_of(input)}};
    result.sums.resize(element_count(result.shape));
    const int32_t zero = input.zero_point[0];
    if (movement_of(test) == Movement::gather) {
      const int64_t axis = kGatherAxis.get(test);
      const int64_t inner = extent_between(input.shape, axis + 1);
      const Shape& indices = kIndices.list(test);
      double* next = result.sums.data();
      for (int64_t outer = 0; outer < extent_between(input.shape, 0, axis); ++outer) {
        for (const int64_t index : indices) {
          const int32_t* codes = &input.data[(outer * input.shape[axis] + index) * inner];
          for (int64_t i = 0; i < inner; ++i) *next++ = codes[i] - zero;
        }
      }
      return result;
    }
    const View view = view_of(test, result.shape);
    for_each_run<1>(result.shape, {view.strides}, [&](const Run<1>& run) {
      const int32_t* codes = &input.data[view.first + run.offset[0]];
      double* sums = &result.sums[run.first];
      for (int64_t i = 0; i < run.length; ++i) sums[i] = codes[i * run.stride[0]] - zero;
    });
    return result;
  }

  bool should_keep_parameters() const override { return true; }

  void add_features(FeatureList& list) const override {
    using enum Feature::Type;
    Weightless::add_features(list);
    list.add("last_axis", flag, moves_last_axis);
    const auto steps = [](const Case& t) {
      return kSteps.count(t) > 0 ? kSteps.list(t) : Shape{1};
    };
    list.add("min_step", number, [=](const Case& t) { return std::ranges::min(steps(t)); });
    list.add("max_step", number, [=](const Case& t) { return std::ranges::max(steps(t)); });
    list.add("max_index", number, [](const Case& t) {
      return kIndices.count(t) > 0 ? std::ranges::max(kIndices.list(t)) : 0;
    });
    add_element_count(list);
  }

  std::string noun(const Case& test) const override {
    return std::string(kMovement.choices[kMovement.get(test)]);
  }

 private:
  // True unless the input's rows stay whole.
  static bool moves_last_axis(const Case& test) {
    const Shape& shape = test.input().shape;
    const int64_t last = std::ssize(shape) - 1;
    if (movement_of(test) == Movement::gather) return kGatherAxis.get(test) == last;
    if (movement_of(test) == Movement::transpose) return kPermutation.list(test).back() != last;
    return kNewShape.list(test).back() != shape.back() ||
           (kSteps.count(test) > 0 && kSteps.list(test).back() != 1);
  }

  static void validate_movement(const Case& test, Validator& v) {
    const Shape& shape = test.input().shape;
    const Shape& sizes = kNewShape.list(test);
    if (movement_of(test) == Movement::reshape) {
      v.require(std::ssize(sizes) <= kMaxRank, kNewShape.key, "", "has over {} entries", kMaxRank);
      v.require(element_count(sizes) == element_count(shape), kNewShape.key, "",
                "has {} elements, and the input has {}", element_count(sizes),
                element_count(shape));
    } else if (movement_of(test) == Movement::transpose) {
      validate_length(test, kPermutation, v);
      const Shape& order = kPermutation.list(test);
      v.require(std::set(order.begin(), order.end()).size() == order.size(), kPermutation.key, "",
                "names an axis twice");
    } else if (movement_of(test) == Movement::gather) {
      for (const int64_t index : kIndices.list(test))
        v.in_range(kIndices.key, index, 0, shape[kGatherAxis.get(test)] - 1);
    } else {
      for (const Attribute* list : {&kNewShape, &kStarts, &kSteps}) validate_length(test, *list, v);
      for (size_t i = 0; i < shape.size() && v.ok(); ++i) {
        const int64_t start = kStarts.list(test)[i];
        const int64_t step = kSteps.list(test)[i];
        const int64_t last = start + (sizes[i] - 1) * step;
        v.require(step != 0, kSteps.key, "", "has a 0");
        v.require(sizes[i] == 0 || (start < shape[i] && last >= 0 && last < shape[i]), kStarts.key,
                  "", "the slice of axis {} runs from {} to {}, and the axis has {} elements", i,
                  start, last, shape[i]);
      }
    }
  }
};

}  // namespace

const Operator& rearrange_operator() { return module_for<Rearrange, Op::rearrange>(); }

}  // namespace quantcheck
