// mean and sum add up the real values along `axes`, which ascend. The output drops those axes, or
// with `keep_dims` keeps them with an extent of 1. An output with no axis left has the shape [1].
#include <algorithm>

#include "oracle/operators/walk.h"
#include "oracle/operators/weightless.h"

namespace quantcheck {
namespace {

using attributes::kAxes;
using attributes::kKeepDims;

// Returns the output's shape as `keep_dims` gives it.
Shape kept_shape(const Case& test) {
  Shape shape = test.input().shape;
  for (const int64_t axis : kAxes.list(test)) shape[axis] = 1;
  return shape;
}

int64_t reduced_size(const Case& test) {
  int64_t count = 1;
  for (const int64_t axis : kAxes.list(test)) count *= test.input().shape[axis];
  return count;
}

class Reduction final : public Weightless {
 public:
  explicit Reduction(Op op) : Weightless(op, {.has_clamp = false}, {&kAxes, &kKeepDims}) {}

  void validate(const Case& test, Validator& v) const override {
    validate_codes(test, v);
    const Shape& axes = kAxes.list(test);
    v.require(!axes.empty(), "axes", "", "is empty");
    v.require(std::ranges::adjacent_find(axes, std::greater_equal()) == axes.end(), "axes", "",
              "must ascend, with no axis twice");
    if (v.ok()) v.require(reduced_size(test) > 0, "axes", "", "names an axis with no elements");
  }

  Shape output_shape(const Case& test, const Tensor&) const override {
    Shape shape = kept_shape(test);
    if (kKeepDims.get(test) != 0) return shape;
    const Shape& axes = kAxes.list(test);
    for (size_t i = axes.size(); i-- > 0;) shape.erase(shape.begin() + axes[i]);
    return shape.empty() ? Shape{1} : shape;
  }

  Reference reference(const Case& test, const Tensor& input) const override {
    const int64_t count = reduced_size(test);
    Reference result{.shape = output_shape(test, input),
                     .scalings = {scaling_of_sum(input, count, op_ == Op::mean ? count : 1)}};
    result.sums.assign(element_count(result.shape), -result.scalings[0].zero_points + 0.0);
    const Shape strides = broadcast_strides(kept_shape(test), input.shape.size());
    for_each_run<1>(input.shape, {strides}, [&](const Run<1>& run) {
      const int32_t* codes = &input.data[run.first];
      double* sums = &result.sums[run.offset[0]];
      if (run.stride[0] == 0) {
        *sums += static_cast<double>(std::accumulate(codes, codes + run.length, int64_t{0}));
      } else {
        for (int64_t i = 0; i < run.length; ++i) sums[i] += codes[i];
      }
    });
    return result;
  }

  Interval error_range(const Case& test, const Reference& reference, size_t index,
                       const Precision& precision) const override {
    const Shape& shape = test.input().shape;
    const Shape strides = row_major_strides(shape);
    Terms terms{offset_at(static_cast<int64_t>(index), kept_shape(test), strides),
                Shape(shape.size(), 1), strides};
    for (const int64_t axis : kAxes.list(test)) terms.shape[axis] = shape[axis];
    return either_way(mean_error(test, reference, index, precision, terms));
  }

  std::optional<std::string> find_breach(const Contract&, const Case& test,
                                         std::span<const Reference>) const override {
    if (sum_fits_int32(test.input(), reduced_size(test))) return std::nullopt;
    return "the sum of the codes can leave int32";
  }

  void add_features(FeatureList& list) const override {
    using enum Feature::Type;
    list.add("reduced_size", extent, reduced_size);
    list.add("reduced_axes", number, [](const Case& t) { return kAxes.count(t); });
    list.add("first_reduced_axis", number, [](const Case& t) { return kAxes.list(t).front(); });
    list.add("adjacent_axes", flag, [](const Case& t) {
      const Shape& axes = kAxes.list(t);
      return axes.back() - axes.front() + 1 == std::ssize(axes);
    });
    list.add("last_axis", flag,
             [](const Case& t) { return kAxes.list(t).back() + 1 == std::ssize(t.input().shape); });
    list.add("outer_size", extent, [](const Case& t) {
      return extent_between(t.input().shape, 0, kAxes.list(t).front());
    });
    list.add("inner_size", extent, [](const Case& t) {
      return extent_between(t.input().shape, kAxes.list(t).back() + 1);
    });
    add_element_count(list);
    Weightless::add_features(list);
  }
};

}  // namespace

const Operator& mean_operator() { return module_for<Reduction, Op::mean>(); }
const Operator& sum_operator() { return module_for<Reduction, Op::sum>(); }

}  // namespace quantcheck
