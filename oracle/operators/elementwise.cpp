// add, sub and mul combine the real values of two inputs, which broadcast as in NumPy.
//
// A product's sum is the product of the two centered codes. A sum or a difference is counted in
// steps of the input that has the larger scale.
#include <algorithm>

#include "oracle/operators/walk.h"
#include "oracle/operators/weightless.h"

namespace quantcheck {
namespace {

// Returns the axes of the output as a kernel loops over them, from the innermost outwards. Adjacent
// axes on which the same inputs repeat are one loop.
Shape loops_of(const Case& test) {
  const Shape shape = output_shape(test);
  const Shape a = broadcast_strides(test.inputs[0].shape, shape.size());
  const Shape b = broadcast_strides(test.inputs[1].shape, shape.size());
  Shape loops;
  std::pair<bool, bool> last;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    const std::pair repeats(a[axis] == 0, b[axis] == 0);
    if (loops.empty() || repeats != last) loops.push_back(1);
    loops.back() *= shape[axis];
    last = repeats;
  }
  return loops.empty() ? Shape{1} : loops;
}

class Elementwise final : public Weightless {
 public:
  explicit Elementwise(Op op) : Weightless(op, {.has_input_list = true}, {}) {}

  void validate(const Case& test, Validator& v) const override {
    validate_codes(test, v, 2);
    if (!v.ok()) return;
    const auto& [a, b] = std::tie(test.inputs[0], test.inputs[1]);
    v.require(a.dtype == b.dtype, "inputs[1]", ".dtype", "is {}, and the first input's is {}",
              name_of(b.dtype), name_of(a.dtype));
    const std::optional<Shape> shape = broadcast_shape(a.shape, b.shape);
    if (!shape)
      return v.require(false, "inputs[1]", ".shape", "{} does not broadcast with {}",
                       to_string(b.shape), to_string(a.shape));
    v.size_limit("output", "", *shape);
    v.require(std::find(shape->begin() + 1, shape->end(), 0) == shape->end(), "inputs", "",
              "only the output's first axis may be empty");
  }

  Shape output_shape(const Case& test, const Tensor& first) const override {
    return broadcast_shape(first.shape, test.inputs[1].shape).value_or(first.shape);
  }

  Geometry geometry(const Case& test, const Tensor& first) const override {
    const Shape shape = output_shape(test, first);
    return {.op = op_,
            .batch = shape.front(),
            .group_inputs = shape.back(),
            .group_outputs = shape.back()};
  }

  Reference reference(const Case& test, const Tensor& a) const override {
    const Tensor& b = test.inputs[1];
    Reference result{.shape = output_shape(test, a)};
    const bool is_exact = is_power_of_two(a.scale[0]) && is_power_of_two(b.scale[0]);
    if (op_ == Op::mul) {
      result.scalings = {{.unit = double{a.scale[0]} * b.scale[0], .power_of_two = is_exact}};
      combine(a, b, result, std::multiplies());
      return result;
    }
    const double unit = std::max(a.scale[0], b.scale[0]);
    const double times_a = a.scale[0] / unit;
    const double times_b = (op_ == Op::sub ? -1 : 1) * b.scale[0] / unit;
    // A float32 holds the sum exactly only if the two scales are close.
    const bool is_close = std::min(times_a, std::abs(times_b)) >= 0x1p-6;
    result.scalings = {{.unit = unit, .power_of_two = is_exact && is_close}};
    combine(a, b, result, [=](double x, double y) { return x * times_a + y * times_b; });
    return result;
  }

  Interval error_range(const Case& test, const Reference& reference, size_t index,
                       const Precision& precision) const override {
    const double multiplier = multiplier_of(test, reference, index);
    std::array<double, 2> terms{};  // Each is a code and its zero point, counted apart.
    double distances = 0;
    for (size_t t = 0; t < 2; ++t) {
      const Tensor& input = test.inputs[t];
      const double code =
          input.data[offset_at(static_cast<int64_t>(index), reference.shape,
                               broadcast_strides(input.shape, reference.shape.size()))];
      terms[t] = (std::abs(code) + std::abs(input.zero_point[0])) * input.scale[0];
      distances += std::abs(code - input.zero_point[0]);
    }
    const double step = reference.step(index, test.output);
    if (op_ == Op::mul)
      return either_way(float_error_of(test, terms[0] * terms[1] / step) +
                        declared_scaling_error(reference.sums[index], multiplier, precision));
    // The two multipliers share one shift, so the larger one sets the error of both. The products
    // carry many fraction bits, so a second rounding is within the intermediates' error.
    Precision of_multipliers = precision;
    of_multipliers.double_rounding = 0;
    const double shifted = 4 * last_place(precision.intermediate_bits) * multiplier;
    return either_way(float_error_of(test, (terms[0] + terms[1]) / step) + shifted +
                      declared_scaling_error(distances, multiplier, of_multipliers));
  }

  Interval scale_ratios(const Case& test) const override {
    return op_ == Op::mul ? ratio_of_product(test) : Weightless::scale_ratios(test);
  }

  void add_features(FeatureList& list) const override {
    using enum Feature::Type;
    list.add(
        "broadcast", text,
        [](const Case& t) { return broadcast_of(t.inputs[0].shape, t.inputs[1].shape); },
        names_of(Broadcast{}));
    list.add("scalar_input", flag, [](const Case& t) {
      return std::ranges::any_of(t.inputs,
                                 [](const Tensor& x) { return element_count(x.shape) == 1; });
    });
    list.add("second_rank", number, [](const Case& t) { return t.inputs[1].shape.size(); });
    list.add("loops", number, [](const Case& t) { return loops_of(t).size(); });
    add_element_count(list);
    list.add("inner_size", extent, [](const Case& t) { return loops_of(t).front(); });
    list.add("second_zero_point", number, [](const Case& t) { return t.inputs[1].zero_point[0]; });
    Weightless::add_features(list);
  }

 private:
  template <class Function>
  static void combine(const Tensor& a, const Tensor& b, Reference& result, const Function& f) {
    const size_t rank = result.shape.size();
    const int32_t a_zero = a.zero_point[0];
    const int32_t b_zero = b.zero_point[0];
    result.sums.resize(element_count(result.shape));
    const std::array strides{broadcast_strides(a.shape, rank), broadcast_strides(b.shape, rank)};
    for_each_run(result.shape, strides, [&](const Run<2>& run) {
      const int32_t* x = &a.data[run.offset[0]];
      const int32_t* y = &b.data[run.offset[1]];
      double* sums = &result.sums[run.first];
      for (int64_t i = 0; i < run.length; ++i)
        sums[i] = f(static_cast<double>(x[i * run.stride[0]] - a_zero),
                    static_cast<double>(y[i * run.stride[1]] - b_zero));
    });
  }
};

}  // namespace

const Operator& add_operator() { return module_for<Elementwise, Op::add>(); }
const Operator& sub_operator() { return module_for<Elementwise, Op::sub>(); }
const Operator& mul_operator() { return module_for<Elementwise, Op::mul>(); }

}  // namespace quantcheck
