// pad surrounds a tensor with the real number `pad_value`, which is 0 by default and so becomes the
// zero point. `pad_before` and `pad_after` have an entry for each dimension.
#include "oracle/operators/walk.h"
#include "oracle/operators/weightless.h"

namespace quantcheck {
namespace {

using attributes::kPadAfter;
using attributes::kPadBefore;
using attributes::kPadValue;

int64_t padding_of(const Case& test, size_t axis) {
  return kPadBefore.list(test)[axis] + kPadAfter.list(test)[axis];
}

class Pad final : public Weightless {
 public:
  explicit Pad(Op op)
      : Weightless(op, {.has_clamp = false}, {&kPadBefore, &kPadAfter, &kPadValue}) {}

  void validate(const Case& test, Validator& v) const override {
    validate_codes(test, v);
    validate_length(test, kPadBefore, v);
    validate_length(test, kPadAfter, v);
    if (v.ok()) v.size_limit("output", "", output_shape(test, test.input()));
  }

  Shape output_shape(const Case& test, const Tensor& input) const override {
    Shape shape = input.shape;
    for (size_t i = 0; i < shape.size(); ++i) shape[i] += padding_of(test, i);
    return shape;
  }

  Reference reference(const Case& test, const Tensor& input) const override {
    Reference result{.shape = output_shape(test, input), .scalings = {scaling_of(input)}};
    result.sums.assign(element_count(result.shape), double{kPadValue.real(test)} / input.scale[0]);
    const Shape strides = row_major_strides(result.shape);
    const int64_t first = std::inner_product(strides.begin(), strides.end(),
                                             kPadBefore.list(test).begin(), int64_t{0});
    for_each_run<1>(input.shape, {strides}, [&](const Run<1>& run) {
      const int32_t* codes = &input.data[run.first];
      double* sums = &result.sums[first + run.offset[0]];
      const int32_t zero = input.zero_point[0];
      for (int64_t i = 0; i < run.length; ++i) sums[i * run.stride[0]] = codes[i] - zero;
    });
    return result;
  }

  bool should_keep_parameters() const override { return true; }

  void add_features(FeatureList& list) const override {
    using enum Feature::Type;
    list.add("padded_axes", number, [](const Case& t) {
      int count = 0;
      for (size_t i = 0; i < t.input().shape.size(); ++i) count += padding_of(t, i) > 0 ? 1 : 0;
      return count;
    });
    list.add("last_axis", flag,
             [](const Case& t) { return padding_of(t, t.input().shape.size() - 1) > 0; });
    list.add("max_pad_before", number,
             [](const Case& t) { return std::ranges::max(kPadBefore.list(t)); });
    list.add("max_pad_after", number,
             [](const Case& t) { return std::ranges::max(kPadAfter.list(t)); });
    add_element_count(list);
    Weightless::add_features(list);
  }
};

}  // namespace

const Operator& pad_operator() { return module_for<Pad, Op::pad>(); }

}  // namespace quantcheck
