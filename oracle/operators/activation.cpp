// An activation applies one real function to each value:
//
//   sigmoid     1 / (1 + exp(-x))
//   tanh        tanh(x)
//   hard_swish  x * clamp(x + 3, 0, 6) / 6
//   leaky_relu  x, or alpha * x if x is negative
//   gelu        x * (1 + erf(x / sqrt 2)) / 2, or its approximation with tanh
//   relu        max(x, 0), and the output's clamp makes it a ReLU6
//
// An output's sum is the result in steps of the input.
#include "oracle/operators/activation.h"

#include <numbers>

#include "oracle/operators/weightless.h"

namespace quantcheck {
namespace {

using attributes::kAlpha;

// The attributes are read once, because a tensor may have millions of values.
class RealFunction {
 public:
  explicit RealFunction(const Case& test)
      : op_(test.op),
        alpha_(kAlpha.real(test)),
        is_approximate_(approximation_of(test) == Approximation::tanh) {}

  double operator()(double x) const {
    if (op_ == Op::sigmoid) return 1 / (1 + std::exp(-x));
    if (op_ == Op::tanh) return std::tanh(x);
    if (op_ == Op::hard_swish) return x * std::clamp(x + 3, 0.0, 6.0) / 6;
    if (op_ != Op::gelu) return x < 0 ? alpha_ * x : x;
    using std::numbers::sqrt2;
    if (!is_approximate_) return x * std::erfc(-x / sqrt2) / 2;
    return x * (1 + std::tanh(sqrt2 * std::numbers::inv_sqrtpi * (x + 0.044715 * x * x * x))) / 2;
  }

 private:
  Op op_;
  double alpha_;
  bool is_approximate_;
};

std::vector<const Attribute*> activation_attributes(Op op) {
  if (op == Op::leaky_relu) return {&kAlpha};
  if (op == Op::gelu) return {&attributes::kApproximate};
  return {};
}

class Activation final : public Weightless {
 public:
  explicit Activation(Op op)
      : Weightless(op, {.has_clamp = op == Op::relu}, activation_attributes(op)) {}

  void validate(const Case& test, Validator& v) const override { validate_codes(test, v); }

  Reference reference(const Case& test, const Tensor& input) const override {
    const RealFunction function(test);
    const double scale = input.scale[0];
    const auto result_of = [&](int32_t code) {
      return function(scale * (code - input.zero_point[0])) / scale;
    };
    Reference result{.shape = input.shape,
                     .sums = std::vector<double>(input.data.size()),
                     .scalings = {scaling_of(input)}};
    result.scalings[0].power_of_two &= op_ == Op::relu;
    std::vector<double> table(size_t{1} << bits_of(input.dtype));
    if (input.data.size() < table.size()) {
      std::ranges::transform(input.data, result.sums.begin(), result_of);
      return result;
    }
    const int32_t first = lowest(input.dtype);
    for (int32_t i = 0; i < std::ssize(table); ++i) table[i] = result_of(first + i);
    std::ranges::transform(input.data, result.sums.begin(),
                           [&](int32_t code) { return table[code - first]; });
    return result;
  }

  Interval error_range(const Case& test, const Reference& reference, size_t index,
                       const Precision& precision) const override {
    const Tensor& input = test.input();
    const double code = input.data[index];
    const double distance = code - input.zero_point[0];
    const double step = reference.step(index, test.output);
    const double ratio = multiplier_of(test, reference, index);
    const double result = reference.in_steps(index, test.output);

    // The float32 value of the input is slightly off, and the function's slope scales that error.
    const RealFunction function(test);
    const double doubt = kFloatError * (std::abs(code) + std::abs(input.zero_point[0]));
    double error = 0;
    for (const double moved : {distance - doubt, distance + doubt})
      error = std::max(error, std::abs(function(moved * input.scale[0]) / step - result));

    if (op_ == Op::relu || op_ == Op::leaky_relu) {
      const double slope = distance < 0 ? std::abs(kAlpha.real(test)) : 1;
      // A kernel without branches adds up multiples of x and |x|, which cancel on one side.
      const double terms = op_ == Op::relu
                               ? std::abs(result)
                               : std::abs(distance) * ratio * (1 + std::abs(kAlpha.real(test)));
      return either_way(
          error + float_error_of(test, terms) +
          (slope > 0 ? declared_scaling_error(distance, slope * ratio, precision) : 0));
    }
    // A kernel may get a small result as the difference of two terms: of about 1 in a sigmoid or a
    // tanh, and of about x in the others.
    const bool is_bounded = op_ == Op::sigmoid || op_ == Op::tanh;
    error += float_error_of(test, is_bounded ? 1 / step : std::abs(distance) * ratio);
    if (op_ == Op::hard_swish) {
      const double finest = last_place(precision.intermediate_bits);
      error += 3 * ratio * finest * ((2 << bits_of(input.dtype)) + 2 * std::abs(distance));
    }
    return either_way(error + (input.dtype == DType::s16 ? precision.table_error : 0));
  }

  // The codes span the function's range, except that an s16 always spans -1 to 1.
  std::optional<Parameters> fixed_parameters(DType, DType output) const override {
    if (op_ == Op::sigmoid && is_8_bit(output)) return Parameters{0x1p-8F, lowest(output)};
    if (op_ != Op::sigmoid && op_ != Op::tanh) return std::nullopt;
    return Parameters{std::ldexp(2.0F, -bits_of(output)), middle(output)};
  }

  void add_features(FeatureList& list) const override {
    add_element_count(list);
    Weightless::add_features(list);
  }
};

}  // namespace

double activation_of(const Case& test, double x) { return RealFunction(test)(x); }

const Operator& sigmoid_operator() { return module_for<Activation, Op::sigmoid>(); }
const Operator& tanh_operator() { return module_for<Activation, Op::tanh>(); }
const Operator& hard_swish_operator() { return module_for<Activation, Op::hard_swish>(); }
const Operator& leaky_relu_operator() { return module_for<Activation, Op::leaky_relu>(); }
const Operator& gelu_operator() { return module_for<Activation, Op::gelu>(); }
const Operator& relu_operator() { return module_for<Activation, Op::relu>(); }

}  // namespace quantcheck
