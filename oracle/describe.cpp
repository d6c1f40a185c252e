#include "oracle/describe.h"

#include <fmt/format.h>

#include <algorithm>

#include "oracle/layout.h"
#include "oracle/operators/form.h"

namespace quantcheck {
namespace {

std::string dimensions(const Shape& shape) {
  std::string text;
  for (const int64_t extent : shape) text += (text.empty() ? "" : "x") + std::to_string(extent);
  return text;
}

std::string tensor_text(const Case& test, const Tensor& tensor) {
  std::string text =
      fmt::format("{}[{}]", name_of(tensor.dtype), dimensions(to_layout(test, tensor.shape)));
  if (tensor.scale_type != DType::f32)
    text += fmt::format(" {} scales", name_of(tensor.scale_type));
  if (!tensor.offset.empty()) text += " offsets";
  if (tensor.block > 0) return text + fmt::format(" block={}", tensor.block);
  if (tensor.scale.size() > 1) return text + fmt::format(" per-{}", name_of(test.granularity()));
  if (tensor.scale[0] != 1) text += fmt::format(" scale={}", tensor.scale[0]);
  if (tensor.zero_point[0] != 0) text += fmt::format(" zp={}", tensor.zero_point[0]);
  if (!is_contiguous(tensor)) text += " strides=" + dimensions(tensor.strides);
  return text;
}

std::string attribute(const Case& test, std::string_view name, int64_t Window::* member) {
  Shape values;
  for (const Window& window : test.windows) values.push_back(window.*member);
  const bool plain = std::ranges::all_of(values, [&](int64_t v) { return v == Window{}.*member; });
  return plain ? "" : fmt::format(" {}={}", name, dimensions(values));
}

std::string output_text(const Case& test) {
  const Output& output = test.output;
  std::string text =
      fmt::format("{}[{}]", name_of(output.dtype), dimensions(to_layout(test, output_shape(test))));
  if (output.scale.value_or(1) != 1) text += fmt::format(" scale={}", output.scale.value_or(1));
  if (output.zero_point != 0) text += fmt::format(" zp={}", output.zero_point);
  if (output.min) text += fmt::format(" min={}", *output.min);
  if (output.max) text += fmt::format(" max={}", *output.max);
  return text;
}

std::string form_text(const Form& form) {
  std::string text;
  if (form.op != Form::Operator::none) text += fmt::format(" operator={}", name_of(form.op));
  if (form.version > 0) text += fmt::format(" version={}", form.version);
  if (form.padding != Form::Padding{}) text += fmt::format(" padding={}", name_of(form.padding));
  if (form.activation != Form::Activation::none)
    text += fmt::format(" activation={}", name_of(form.activation));
  return text;
}

}  // namespace

std::string describe(const Case& test) {
  std::string text(name_of(test.op));
  if (is_channels_first(test)) text += " NCHW";
  if (test.groups != 1) text += fmt::format(" groups={}", test.groups);
  text += attribute(test, "strides", &Window::stride);
  text += attribute(test, "dilations", &Window::dilation);
  text += attribute(test, "pads_begin", &Window::pad_begin);
  text += attribute(test, "pads_end", &Window::pad_end);
  text += attribute(test, "output_padding", &Window::output_padding);
  if (test.is_concat()) text += fmt::format(" axis={}", test.axis);
  if (test.gaps.input != 0) text += fmt::format(" input_gap={}", test.gaps.input);
  if (test.gaps.output != 0) text += fmt::format(" output_gap={}", test.gaps.output);
  if (test.quantizer != Quantizer::none)
    text += fmt::format(" quantizer={}", name_of(test.quantizer));
  if (test.threads != 1) text += fmt::format(" threads={}", test.threads);
  if (!test.earlier_calls.empty())
    text += fmt::format(" earlier_calls={}", test.earlier_calls.size());
  text += form_text(form_of(test));
  for (const Tensor& input : test.inputs) {
    text += (&input == &test.input() ? ": " : ", ") + tensor_text(test, input);
  }
  if (!test.is_concat()) text += " * " + tensor_text(test, test.weights);
  if (test.bias) text += fmt::format(" + {} bias", name_of(test.bias->dtype));
  return text + " -> " + output_text(test);
}

}  // namespace quantcheck
