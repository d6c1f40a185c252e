#include "models/writing.h"

#include "oracle/formats/formats.h"
#include "oracle/formats/quantizer.h"
#include "oracle/layout.h"
#include "oracle/operators/attributes.h"

namespace quantcheck {

void require_plain_codes(const Case& test, std::string_view format) {
  for (const DType type : {test.input().dtype, test.weights.dtype, test.weights.scale_type})
    require_part(type <= DType::s2, format, "the type {}", name_of(type));
  require_part(!test.input().has_block_scales(), format, "an input with a scale for each {}",
               name_of(test.input_scales()));
  require_part(input_block(test) == 0 || input_block(test) == test.weights.block, format,
               "input blocks that differ from those of the weights");
  require_part(test.sums == Sums::f32, format, "sums in f16");
}

bool keeps_parameters(const Case& test) {
  const Tensor& input = test.input();
  return input.dtype == test.output.dtype && input.scale[0] == test.output.scale &&
         input.zero_point[0] == test.output.zero_point;
}

int64_t slice_end(const Case& test, size_t axis, int64_t before_start) {
  const int64_t step = attributes::kSteps.get(test, axis);
  const int64_t count = attributes::kNewShape.get(test, axis);
  const int64_t end = attributes::kStarts.get(test, axis) +
                      (count == 0 ? 0 : (count - 1) * step + (step > 0 ? 1 : -1));
  return end < 0 ? before_start : end;
}

Export begin_model(const Case& test, std::string_view format) {
  require_plain_codes(test, format);
  require_part(
      test.earlier_calls.empty(), format,
      "earlier_calls: a model holds one call; .npz, .c and a PyTorch script hold them all");
  Export file;
  if (test.threads > 1)
    file.notes.push_back(fmt::format("the case asks for {} threads; a model cannot", test.threads));
  if (!std::ranges::all_of(test.inputs, is_contiguous))
    file.notes.emplace_back("the inputs' strides are dropped: a model's tensors are contiguous");
  if (test.gaps != RowGaps{})
    file.notes.emplace_back("the row gaps are dropped: a model's tensors are contiguous");
  return file;
}

void require_static_8_bit(const Case& test, std::string_view format) {
  const std::optional<std::string> unknown = find_unknown_format({}, test);
  require_part(!unknown, format, "{}", unknown.value_or(""));
}

std::string input_name(const Case& test, size_t index) {
  return has_input_list(test) ? fmt::format("input_{}", index) : "input";
}

Tensor channels_first_weights(const Case& test) {
  if (!is_conv(test)) return test.weights;
  const Geometry g = geometry_of(test);
  const bool is_transposed = test.op == Op::conv_transpose;
  Tensor weights = test.weights;
  std::rotate(weights.shape.begin() + 1, weights.shape.end() - 1, weights.shape.end());
  if (is_transposed) {
    weights.shape[0] = g.input_channels();
    weights.shape[1] = g.group_outputs;
  }
  for (int64_t i = 0; i < std::ssize(weights.data); ++i) {
    const int64_t output = i / g.depth();
    const int64_t input = i % g.group_inputs;
    const int64_t channel = output / g.group_outputs * g.group_inputs + input;
    const int64_t pair = is_transposed ? channel * g.group_outputs + output % g.group_outputs
                                       : output * g.group_inputs + input;
    weights.data[pair * g.taps() + i % g.depth() / g.group_inputs] = test.weights.data[i];
  }
  return weights;
}

Case without_group_parameters(Case test) {
  if (!test.has_weights() || test.granularity() != Granularity::group) return test;
  Tensor& weights = test.weights;
  if (!weights.offset.empty()) weights.offset = per_channel(test, weights.offset);
  weights.zero_point = per_channel(test, weights.zero_point);
  weights.scale = per_channel(test, weights.scale);  // This goes last: its length sets the index.
  return test;
}

Tensor bias_parameters(const Case& test, DType type) {
  Tensor bias{type, {test.output_channels()}, test.weights.scale};
  for (float& scale : bias.scale) scale *= test.input().scale[0];
  bias.zero_point.assign(bias.scale.size(), 0);
  return bias;
}

}  // namespace quantcheck
