#include "models/formula.h"

#include <cfloat>
#include <map>

#include "models/errors.h"
#include "oracle/operators/walk.h"
#include "oracle/tolerance.h"

namespace quantcheck {
namespace {

using Terms = std::array<double, Formula::kMostOperands>;
using Evaluated = Formula::Result;

// This leaves room for a polynomial in place of exp() or erf(), which is good to about 2^-20.
constexpr double kFormulaFloatError = 0x1p-16;
// An integer kernel first brings its inputs to a common unit. The coarsest such unit is that of
// TFLite's squared difference, which is 1/64 of the larger input step.
constexpr double kRescalingError = 1.0 / 32;
// An integer kernel also rounds more than once.
constexpr double kStepsOfIntegerKernel = 1;

Evaluated unchanged(const Terms& x) { return {x[0]}; }
Evaluated sum_of(double a, double b) { return {a + b, std::abs(a) + std::abs(b)}; }
// These functions are computed to within a part of 1, however small the result is.
Evaluated near_one(double value, double factor = 1) { return {factor * value, std::abs(factor)}; }

double logistic(double x) { return 1 / (1 + std::exp(-x)); }

void dequantize_bounded(Bounded& tensor, const Quantization& q) {
  for (Values* values : {&tensor.middle, &tensor.low, &tensor.high}) {
    for (double& value : *values) value = (value - q.zero_point) * q.scale;
  }
}

void widen(Bounded& tensor, double by) {
  if (tensor.low.empty()) tensor.low = tensor.high = tensor.middle;
  for (double& value : tensor.low) value -= by;
  for (double& value : tensor.high) value += by;
}

// Turns real bounds into the least and the greatest right code.
void quantize_bounded(Bounded& tensor, const Quantization& q, double tolerance) {
  const auto clamped = [&](double code) {
    return std::clamp<double>(code, lowest(q.dtype), highest(q.dtype));
  };
  for (size_t i = 0; i < tensor.middle.size(); ++i) {
    tensor.middle[i] = clamped(tensor.middle[i] / q.scale + q.zero_point);
    tensor.low[i] = clamped(std::ceil(tensor.low[i] / q.scale + q.zero_point - tolerance));
    tensor.high[i] = clamped(std::floor(tensor.high[i] / q.scale + q.zero_point + tolerance));
  }
}

// The operands' bounds are narrow, so the function's extremes lie at their corners.
void evaluate_element(const Formula& formula, std::span<const Bounded> operands,
                      const std::array<int64_t, Formula::kMostOperands>& at, double relative_error,
                      Bounded& result, size_t index) {
  Terms x{};
  unsigned uncertain = 0;
  for (size_t k = 0; k < operands.size(); ++k) {
    x[k] = operands[k].middle[at[k]];
    uncertain |= operands[k].low.empty() ? 0 : 1U << k;
  }
  const Evaluated middle = formula.function(x);
  Interval range{middle.value, middle.value};
  bool is_defined = std::abs(middle.value) <= FLT_MAX;
  for (unsigned corner = 0; uncertain != 0 && corner <= uncertain; ++corner) {
    if ((corner & ~uncertain) != 0) continue;
    for (size_t k = 0; k < operands.size(); ++k) {
      if ((uncertain >> k & 1) != 0)
        x[k] = ((corner >> k & 1) != 0 ? operands[k].high : operands[k].low)[at[k]];
    }
    const double value = formula.function(x).value;
    is_defined = is_defined && std::isfinite(value);
    range = {std::min(range.low, value), std::max(range.high, value)};
  }
  // A kernel may flush a subnormal to zero.
  const double error =
      relative_error == 0 ? 0 : relative_error * (std::abs(middle.value) + middle.size) + FLT_MIN;
  range =
      is_defined ? Interval{range.low - error, range.high + error} : Interval{-HUGE_VAL, HUGE_VAL};
  const auto [least, most] = formula.clamp;
  const auto clamped = [=](double value) { return std::min(std::max(value, least), most); };
  result.middle[index] = clamped(middle.value);
  result.low[index] = clamped(range.low);
  result.high[index] = clamped(range.high);
}

}  // namespace

Formula::Function function_named(std::string_view name) {
  using X = const Terms&;
  using R = Evaluated;
  static const std::map<std::string_view, Formula::Function> functions{
      {"Identity", unchanged},
      {"Abs", [](X x) { return R{std::abs(x[0])}; }},
      {"Neg", [](X x) { return R{-x[0]}; }},
      {"Reciprocal", [](X x) { return R{1 / x[0]}; }},
      {"Sqrt", [](X x) { return R{std::sqrt(x[0])}; }},
      {"Rsqrt", [](X x) { return R{1 / std::sqrt(x[0])}; }},
      {"Exp", [](X x) { return R{std::exp(x[0])}; }},
      {"Log", [](X x) { return near_one(std::log(x[0])); }},
      {"Erf", [](X x) { return near_one(std::erf(x[0])); }},
      {"Tanh", [](X x) { return near_one(std::tanh(x[0])); }},
      {"Sigmoid", [](X x) { return near_one(logistic(x[0])); }},
      {"HardSigmoid", [](X x) { return near_one(std::clamp(x[0] * x[1] + x[2], 0.0, 1.0)); }},
      {"HardSwish", [](X x) { return near_one(std::clamp(x[0] / 6 + 0.5, 0.0, 1.0), x[0]); }},
      {"Elu", [](X x) { return x[0] < 0 ? near_one(std::expm1(x[0]), x[1]) : R{x[0]}; }},
      {"PRelu", [](X x) { return R{x[0] < 0 ? x[0] * x[1] : x[0]}; }},
      {"Add", [](X x) { return sum_of(x[0], x[1]); }},
      {"Sub", [](X x) { return sum_of(x[0], -x[1]); }},
      {"Mul", [](X x) { return R{x[0] * x[1]}; }},
      {"Div", [](X x) { return R{x[0] / x[1]}; }},
      {"Min", [](X x) { return R{std::min(x[0], x[1])}; }},
      {"Max", [](X x) { return R{std::max(x[0], x[1])}; }},
      {"SquaredDifference", [](X x) { return R{(x[0] - x[1]) * (x[0] - x[1])}; }},
      {"Affine", [](X x) {
         return R{x[0] * x[1] + x[2] - x[3],
                  std::abs(x[0] * x[1]) + std::abs(x[2]) + std::abs(x[3])};
       }}};
  const auto found = functions.find(name);
  return found == functions.end() ? nullptr : found->second;
}

bool Formula::converts() const {
  return function == unchanged && (!output || !operands[0].quantization);
}

Bounded Formula::evaluate(std::vector<Bounded> inputs) const {
  std::vector<Bounded> reals;
  Bounded result;
  double largest_step = 0;
  for (size_t next = 0; const Operand& operand : operands) {
    Bounded& real = operand.constant ? reals.emplace_back(*operand.constant)
                                     : reals.emplace_back(std::move(inputs.at(next++)));
    const std::optional<Shape> shape = broadcast_shape(result.shape, real.shape);
    if (!shape || std::ssize(*shape) > kMaxRank || element_count(*shape) > kMaxElements)
      throw Unsupported("its shapes do not broadcast, or are above the limits");
    result.shape = *shape;
    if (!operand.quantization) continue;
    dequantize_bounded(real, *operand.quantization);
    largest_step = std::max<double>(largest_step, operand.quantization->scale);
  }
  const bool is_integer_kernel = output && largest_step > 0;
  std::array<Shape, kMostOperands> strides;
  for (size_t k = 0; k < kMostOperands; ++k) {
    strides[k] =
        broadcast_strides(k < reals.size() ? reals[k].shape : Shape{}, result.shape.size());
    if (is_integer_kernel && k < reals.size()) widen(reals[k], kRescalingError * largest_step);
  }
  for (Values* values : {&result.middle, &result.low, &result.high})
    values->resize(element_count(result.shape));
  // A conversion's one float32 operation is exactly rounded, or else within the tolerance.
  const double relative_error = converts() ? 0 : kFormulaFloatError;
  for_each_run(result.shape, strides, [&](const Run<kMostOperands>& run) {
    std::array<int64_t, kMostOperands> at = run.offset;
    for (int64_t i = 0; i < run.length; ++i) {
      evaluate_element(*this, reals, at, relative_error, result, run.first + i);
      for (size_t k = 0; k < kMostOperands; ++k) at[k] += run.stride[k];
    }
  });
  if (output)
    quantize_bounded(result, *output, is_integer_kernel ? kStepsOfIntegerKernel : kAtolScale);
  return result;
}

}  // namespace quantcheck
