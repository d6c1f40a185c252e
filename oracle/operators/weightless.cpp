#include "oracle/operators/weightless.h"

#include <algorithm>

#include "oracle/formats/formats.h"
#include "oracle/operators/walk.h"

namespace quantcheck {
namespace {

// A conversion needs a float, so a kernel that declares no float type gets f32.
bool is_declared(const std::vector<DType>& types, DType type) {
  return std::ranges::count(types, type) > 0 ||
         (type == DType::f32 && std::ranges::none_of(types, is_float));
}

}  // namespace

Weightless::Weightless(Op op, Operands given, std::vector<const Attribute*> own)
    : Operator(given, std::move(own)), op_(op), trait_(name_of(op)), condition_("op == " + trait_) {
  std::ranges::replace(trait_, '_', '-');
}

std::optional<std::string> Weightless::find_unknown_format(const Formats& formats,
                                                           const Case& test) const {
  for (const Tensor& input : test.inputs) {
    if (!is_declared(formats.inputs, input.dtype))
      return fmt::format("{} inputs", name_of(input.dtype));
  }
  if (is_declared(formats.outputs, test.output.dtype)) return std::nullopt;
  return fmt::format("{} outputs", name_of(test.output.dtype));
}

void Weightless::add_features(FeatureList& list) const {
  using enum Feature::Type;
  for (const Attribute* a : attributes) {
    if (a->get_member != nullptr) continue;
    const std::string name(a->key);
    if (a->kind == Attribute::Kind::real) {
      list.add(name, real, [a](const Case& test) { return a->real(test); });
    } else if (a->kind == Attribute::Kind::single || a->kind == Attribute::Kind::axis) {
      const Feature::Type type = !a->choices.empty() ? text : (a->most == 1 ? flag : number);
      list.add(name, type, [a](const Case& test) { return a->get(test); }, a->choices);
    }
  }
  list.add("scale_ratio", real, [this](const Case& test) { return scale_ratios(test).high; });
  list.add("min_scale_ratio", real, [this](const Case& test) { return scale_ratios(test).low; });
  list.add("input_scale", real, [](const Case& test) { return test.input().scale[0]; });
  list.add("output_scale", real, [](const Case& test) { return test.output.scale.value_or(1); });
}

Interval Weightless::scale_ratios(const Case& test) const {
  const double step = test.output.scale.value_or(1);
  const double first = test.input().scale[0];
  const double last = test.inputs.back().scale[0];
  return {std::min(first, last) / step, std::max(first, last) / step};
}

void Weightless::validate_codes(const Case& test, Validator& v, size_t count) {
  v.require(test.inputs.size() == count, "inputs", "", "has {} entries, and {} takes {}",
            test.inputs.size(), name_of(test.op), count);
  for (size_t i = 0; i < test.inputs.size() && v.ok(); ++i) {
    const Tensor& input = test.inputs[i];
    v.input(count == 1 ? "input" : (i == 0 ? "inputs[0]" : "inputs[1]"), input,
            is_quantized(input.dtype));
  }
  v.output("output", test.output, is_quantized(test.output.dtype));
}

void Weightless::validate_length(const Case& test, const Attribute& list, Validator& v) {
  v.require(list.count(test) == test.input().shape.size(), list.key, "",
            "has {} entries, and the input has {} dimensions", list.count(test),
            test.input().shape.size());
}

Scaling Weightless::scaling_of(const Tensor& input) {
  return {.unit = input.scale[0],
          .power_of_two = is_power_of_two(input.scale[0]),
          .zero_points = static_cast<double>(input.zero_point[0])};
}

Interval Weightless::ratio_of_product(const Case& test) {
  const double ratio =
      double{test.inputs[0].scale[0]} * test.inputs[1].scale[0] / test.output.scale.value_or(1);
  return {ratio, ratio};
}

std::vector<double> Weightless::centered(const Tensor& input) {
  std::vector<double> values(input.data.size());
  center(input.data.data(), input.zero_point[0], values.data(), std::ssize(values));
  return values;
}

Scaling Weightless::scaling_of_sum(const Tensor& input, int64_t count, int64_t divisor) {
  const double unit = input.scale[0] / static_cast<double>(divisor);
  return {.unit = unit,
          .power_of_two = is_power_of_two(input.scale[0]) && is_power_of_two(unit),
          .zero_points = static_cast<double>(count * input.zero_point[0])};
}

bool Weightless::sum_fits_int32(const Tensor& input, int64_t count) {
  return count <= INT32_MAX / (highest(input.dtype) - lowest(input.dtype));
}

double Weightless::mean_error(const Case& test, const Reference& reference, size_t index,
                              const Precision& precision, const Terms& terms) {
  const Tensor& input = test.input();
  Magnitudes magnitudes;
  for_each_run<1>(terms.shape, {terms.strides}, [&](const Run<1>& run) {
    for (int64_t i = 0; i < run.length; ++i) {
      const int32_t code = input.data[terms.first + run.offset[0] + i * run.stride[0]];
      magnitudes.add(code - input.zero_point[0], code);
    }
  });
  const double multiplier = multiplier_of(test, reference, index);
  // A kernel that divides its fixed-point multiplier by the count may shift by one bit less.
  const double shorter_shift =
      precision.double_rounding > 0
          ? double_rounding_error(2 * multiplier) - double_rounding_error(multiplier)
          : 0;
  return scaling_error(test, reference, index, precision) + std::max(shorter_shift, 0.0) +
         magnitudes.sum_error() * multiplier;
}

void Weightless::add_element_count(FeatureList& list) {
  list.add("elements", Feature::Type::extent,
           [](const Case& test) { return element_count(quantcheck::output_shape(test)); });
}

}  // namespace quantcheck
