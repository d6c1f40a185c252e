#include "models/export/named_arrays.h"

#include <cmath>

#include "models/export/source_text.h"
#include "oracle/formats/formats.h"
#include "oracle/problem.h"

namespace quantcheck {

void NamedArrays::add_case(const Case& test) {
  add_text("op", name_of(test.op));
  // The arrays' own types tell the format of a static 8-bit case, but not of the others.
  if (!test.has_weights() && (is_half(test.input().dtype) || is_half(test.output.dtype))) {
    add_text("input_dtype", name_of(test.input().dtype));
    add_text("output_dtype", name_of(test.output.dtype));
  } else if (test.has_weights() && !is_static_8_bit(test)) {
    add_text("input_dtype", name_of(test.input().dtype));
    add_text("weights_dtype", name_of(test.weights.dtype));
    add_text("weights_scale_dtype", name_of(test.weights.scale_type));
    add_text("output_dtype", name_of(test.output.dtype));
    add_text("quantizer", name_of(test.quantizer));
    if (test.sums != Sums::f32) add_text("sums", name_of(test.sums));
    if (test.bias) add_text("bias_dtype", name_of(test.bias->dtype));
  }
  add_integer("threads", test.threads);
  if (test.gaps != RowGaps{}) {
    add_integer("input_gap", test.gaps.input);
    add_integer("output_gap", test.gaps.output);
  }
  if (is_conv(test)) {
    add_text("layout", name_of(test.layout));
    add_integer("groups", test.groups);
    add_integers("strides", axis_values(test, &Axis::stride));
    add_integers("dilations", axis_values(test, &Axis::dilation));
    add_integers("pads_begin", axis_values(test, &Axis::pad_begin));
    add_integers("pads_end", axis_values(test, &Axis::pad_end));
    add_integers("output_padding", axis_values(test, &Axis::output_padding));
  }
  test.has_weights() ? add_tensor("weights", test, test.weights) : add_attributes(test);
  if (test.bias) add("bias", test.bias->dtype, {test.output_channels()}, test.bias->data);
  const std::vector<Case> calls = calls_of(test);
  for (size_t i = 0; i < calls.size(); ++i)
    add_call(i + 1 < calls.size() ? fmt::format("earlier_{}_", i) : "", calls[i]);
}

void NamedArrays::add_attributes(const Case& test) {
  for_each_attribute(test, [&](const Attribute& attribute, std::span<const int64_t> values) {
    const std::string key(attribute.key);
    if (std::ranges::count(common_attributes(), &attribute) > 0 || values.empty()) return;
    if (!attribute.choices.empty()) return add_text(key, attribute.choices[values[0]]);
    if (attribute.kind == Attribute::Kind::real)
      return add(key, DType::f32, {}, {attribute.real(test)});
    if (attribute.is_list() || attribute.kind == Attribute::Kind::per_axis)
      return add_integers(key, {values.begin(), values.end()});
    add_integer(key, values[0]);
  });
}

void NamedArrays::add_tensor(const std::string& name, const Case& test, const Tensor& t) {
  add_data(name, test, t);
  if (!t.strides.empty()) add_integers(name + "_strides", t.strides);
  if (const int32_t block = block_for_kernel(test, t); block > 0)
    add_integer(name + "_block", block);
  if (is_float(t.dtype)) return;
  if (t.encoding != Encoding::none) add_text(name + "_encoding", name_of(t.encoding));
  const auto add_floats = [&](const std::string& part, std::span<const float> list) {
    if (!list.empty())
      add_parameters(name + part, DType::f32, {std::ssize(list)}, {list.begin(), list.end()});
  };
  if (has_table(t.dtype)) {
    // No tensor has a code that stands for a NaN, and C has no such literal.
    std::vector<float> table(table_of(t.dtype).begin(), table_of(t.dtype).end());
    std::ranges::replace_if(table, [](float value) { return std::isnan(value); }, 0);
    add_floats("_table", table);
  }
  add_floats("_super_scale", t.super_scale);
  add_floats("_super_offset", t.super_offset);
  Shape count = t.scale.size() == 1 ? Shape{} : Shape{std::ssize(t.scale)};
  if (t.block > 0) count = t.block_grid();
  if (!t.offset.empty())
    add_parameters(name + "_offset", DType::f32, count, {t.offset.begin(), t.offset.end()});
  add_parameters(name + "_scale", DType::f32, count, {t.scale.begin(), t.scale.end()});
  add_parameters(name + "_zero_point", t.dtype, count, {t.zero_point.begin(), t.zero_point.end()});
}

void NamedArrays::add_call(const std::string& prefix, const Case& call) {
  for (size_t i = 0; i < call.inputs.size(); ++i)
    add_tensor(prefix + input_name(call, i), call, call.inputs[i]);
  const Output& output = call.output;
  if (output.scale) add(prefix + "output_scale", DType::f32, {}, {*output.scale});
  if (!is_float(output.dtype) || output.min)
    add_integer(prefix + "output_min", output.lower_clamp());
  if (!is_float(output.dtype) || output.max)
    add_integer(prefix + "output_max", output.upper_clamp());
  add_answer(prefix, call);
}

}  // namespace quantcheck
