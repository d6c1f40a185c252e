#include "oracle/describe.h"

#include <fmt/ranges.h>

#include "oracle/layout.h"
#include "oracle/operator.h"

namespace quantcheck {
namespace {

std::string dimensions(std::span<const int64_t> shape) {
  return fmt::to_string(fmt::join(shape, "x"));
}

std::string tensor_text(const Case& test, const Tensor& tensor) {
  const bool is_encoded = tensor.encoding != Encoding::none;
  std::string text =
      fmt::format("{}[{}]", is_encoded ? name_of(tensor.encoding) : name_of(tensor.dtype),
                  dimensions(to_layout(test, tensor.shape)));
  if (is_encoded) return text;
  if (tensor.scale_type != DType::f32)
    text += fmt::format(" {} scales", name_of(tensor.scale_type));
  if (!tensor.offset.empty()) text += " offsets";
  if (tensor.block == kWholeRow) return text + " per-row";
  if (tensor.block > 0) return text + fmt::format(" block={}", tensor.block);
  if (tensor.scale.size() > 1) return text + fmt::format(" per-{}", name_of(test.granularity()));
  if (tensor.scale[0] != 1) text += fmt::format(" scale={}", tensor.scale[0]);
  if (tensor.zero_point[0] != 0) text += fmt::format(" zp={}", tensor.zero_point[0]);
  if (!is_contiguous(tensor)) text += " strides=" + dimensions(tensor.strides);
  return text;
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

std::string attribute_text(const Attribute& attribute, std::span<const int64_t> values) {
  constexpr size_t kMostShown = 8;
  if (!attribute.choices.empty()) return std::string(attribute.choices[values[0]]);
  if (attribute.kind == Attribute::Kind::real) return fmt::to_string(Attribute::real_of(values[0]));
  if (!attribute.is_list()) return dimensions(values);
  return fmt::format("[{}{}]", fmt::join(values.first(std::min(values.size(), kMostShown)), ","),
                     values.size() > kMostShown ? ",..." : "");
}

}  // namespace

std::string describe(const Case& test) {
  std::string text(name_of(test.op));
  if (is_channels_first(test)) text += " NCHW";
  for_each_attribute(test, [&](const Attribute& attribute, std::span<const int64_t> values) {
    if (attribute.label.empty() || &attribute == &attributes::kLayout) return;
    if (attribute.is_usual(values) && attribute.in_file != Attribute::InFile::required) return;
    text += fmt::format(" {}={}", attribute.label, attribute_text(attribute, values));
  });
  if (!test.earlier_calls.empty())
    text += fmt::format(" earlier_calls={}", test.earlier_calls.size());
  for (const Tensor& input : test.inputs) {
    text += (&input == &test.input() ? ": " : ", ") + tensor_text(test, input);
  }
  if (test.has_weights()) text += " * " + tensor_text(test, test.weights);
  if (test.bias) text += fmt::format(" + {} bias", name_of(test.bias->dtype));
  return text + " -> " + output_text(test);
}

}  // namespace quantcheck
