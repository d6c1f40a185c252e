#include "oracle/operators/form.h"

#include <algorithm>
#include <cmath>

#include "oracle/formats/formats.h"

namespace quantcheck {
namespace {

bool is_tflite_conv(const Case& test, Op op) {
  return test.op == op && test.windows.size() == 2 && test.layout == Layout::nhwc;
}

bool can_be(const Case& test, Form::Operator op) {
  using enum Form::Operator;
  const Output& output = test.output;
  const bool is_fc = test.op == Op::fully_connected;
  const DType input = test.input().dtype;
  const bool is_plain = is_static_8_bit(test);
  const bool requantizes = is_plain && is_8_bit(output.dtype) && !test.has_bias(DType::f32);
  const bool gives_sums = is_plain && output.is_accumulator() && !test.bias;
  const bool is_all_float =
      is_float(input) && output.dtype == input && (!test.bias || test.has_bias(input));
  const bool suits_tflite = test.has_float_sums()
                                ? is_all_float && input == DType::f32 && test.weights.offset.empty()
                                : is_quantized(output.dtype) && !test.has_bias(DType::f32);
  const bool is_real = output.dtype != DType::s32;
  switch (op) {
    case none:
      return true;
    case conv_2d:
      return suits_tflite && is_tflite_conv(test, Op::conv);
    case depthwise_conv_2d:
      return suits_tflite && is_tflite_conv(test, Op::conv) && test.weights.shape.back() == 1;
    case transpose_conv:
      return suits_tflite && is_tflite_conv(test, Op::conv_transpose);
    case fully_connected:
      return suits_tflite && is_fc;
    case batch_matmul:
      return suits_tflite && is_fc && !test.bias && !output.is_clamped() &&
             test.input().shape.size() > 1;
    case concatenation:
    case qlinear_concat:
    case concat:
      return requantizes && test.op == Op::concat;
    case qlinear_conv:
      return requantizes && test.op == Op::conv;
    case qlinear_matmul:
      return requantizes && is_fc && !test.bias;
    case qgemm:
      return is_plain && is_real && is_fc && !test.has_bias(DType::f32);
    case conv_integer:
      return gives_sums && test.op == Op::conv;
    case matmul_integer:
      return gives_sums && is_fc;
    case matmul_nbits:
      return is_all_float && is_fc && test.weights.block > 0 && lowest(test.weights.dtype) == 0;
    case dynamic_quantize_matmul:
      return is_all_float && is_fc && input == DType::f32 && is_8_bit(test.weights.dtype) &&
             test.weights.block == 0 && test.weights.offset.empty();
    case conv:
      return is_real && test.op == Op::conv;
    case conv_transpose:
      return is_real && test.op == Op::conv_transpose;
    case gemm:
    case matmul:
      return is_real && is_fc;
  }
  return false;
}

// Runtimes divide in float32, and some add the zero point before they round.
std::vector<int32_t> roundings_of(double bound, const Output& output) {
  constexpr double kFloatSlack = 0x1p-14;
  if (!output.scale) return {static_cast<int32_t>(bound)};
  const double steps = static_cast<float>(bound) / *output.scale;
  std::vector<int32_t> stored;
  for (const double slack : {0.0, -kFloatSlack, kFloatSlack}) {
    const auto value =
        static_cast<int32_t>(std::clamp<double>(std::round(steps + slack) + output.zero_point,
                                                lowest(output.dtype), highest(output.dtype)));
    if (std::ranges::count(stored, value) == 0) stored.push_back(value);
  }
  return stored;
}

}  // namespace

Format format_of(Form::Operator op) {
  if (op == Form::Operator::none) return Format::none;
  return op < Form::Operator::qlinear_conv ? Format::tflite : Format::onnx;
}

Form form_of(const Case& test) {
  Form form = test.form;
  if (form == Form{}) return form;
  if (!can_be(test, form.op)) form.op = Form::Operator::none;
  if (form.op == Form::Operator::none) form.version = 0;
  const auto keep_if_true = [&](const Tensor& input, const Output& output) {
    if (test.windows.empty() || !has_padding(geometry_of(test, input), form.padding))
      form.padding = {};
    if (!has_activation(output, form.activation)) form.activation = {};
  };
  keep_if_true(test.input(), test.output);
  for (const Call& call : test.earlier_calls) keep_if_true(call.input, call.output);
  return form;
}

bool is_layer_of(const Case& test, Format format) {
  return format_of(test.form.op) == format && test.form.version > 0 && form_of(test).version > 0;
}

std::optional<Form::Operator> other_operator(const Case& test) {
  using enum Form::Operator;
  if (form_of(test).op != none) return std::nullopt;
  if (test.groups == 1 && can_be(test, depthwise_conv_2d)) return depthwise_conv_2d;
  if (can_be(test, qlinear_matmul)) return qlinear_matmul;
  return std::nullopt;
}

void pad_to_same(Window& window, int64_t size, int64_t kernel, Form::Padding padding) {
  const int64_t total =
      std::max<int64_t>((kernel - 1) * window.dilation - (size - 1) % window.stride, 0);
  window.pad_begin = padding == Form::Padding::same_lower ? total - total / 2 : total / 2;
  window.pad_end = total - window.pad_begin;
}

bool has_padding(const Geometry& geometry, Form::Padding padding) {
  for (int i = 0; i < geometry.rank && padding != Form::Padding::explicit_pads; ++i) {
    const Axis& axis = geometry.axes[i];
    const bool transposed = geometry.op == Op::conv_transpose;
    Geometry forward{.rank = 1};
    Axis& padded = forward.axes[0] = {{axis.stride, axis.dilation},
                                      transposed ? geometry.output_size(i) : axis.size,
                                      axis.kernel};
    if (padding != Form::Padding::valid) pad_to_same(padded, padded.size, axis.kernel, padding);
    const bool ends_alike =
        transposed ? forward.output_size(0) == axis.size : padded.pad_end == axis.pad_end;
    if (padded.pad_begin != axis.pad_begin || !ends_alike) return false;
  }
  return true;
}

std::vector<Output> clamps_of(Form::Activation activation, const Output& output) {
  using enum Form::Activation;
  Output clamped = output;
  clamped.min = clamped.max = std::nullopt;
  if (activation == relu) clamped.min = output.zero_point;
  if (activation == none || activation == relu) return {clamped};
  std::vector<Output> all;
  for (const int32_t low : roundings_of(activation == relu6 ? 0 : -1, output)) {
    for (const int32_t high : roundings_of(activation == relu6 ? 6 : 1, output))
      all.push_back({output.dtype, output.scale, output.zero_point, low, high});
  }
  return all;
}

bool has_activation(const Output& output, Form::Activation activation) {
  if (output.dtype == DType::s32) return false;
  return std::ranges::any_of(clamps_of(activation, output), [&](const Output& named) {
    return named.lower_clamp() == output.lower_clamp() &&
           named.upper_clamp() == output.upper_clamp();
  });
}

}  // namespace quantcheck
