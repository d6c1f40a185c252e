#include "oracle/case.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

namespace quantcheck {

Names names_of(Layout) {
  static constexpr std::string_view kNames[] = {"NHWC", "NCHW"};
  return kNames;
}

Names names_of(Tolerance) {
  static constexpr std::string_view kNames[] = {"steps", "fitted", "symmetric"};
  return kNames;
}

Names names_of(Granularity) {
  static constexpr std::string_view kNames[] = {"tensor", "group", "channel", "block"};
  return kNames;
}

Names names_of(Quantizer) {
  static constexpr std::string_view kNames[] = {
      "none",           "tensor-symmetric", "tensor-asymmetric", "tensor-7-bit",
      "row-symmetric",  "row-asymmetric",   "block-symmetric",   "block-symmetric-f16",
      "tensor-clipped", "row-clipped",      "block-clipped"};
  return kNames;
}

Names names_of(InputScales) {
  static constexpr std::string_view kNames[] = {"tensor", "row", "block"};
  return kNames;
}

Names names_of(Sums) {
  static constexpr std::string_view kNames[] = {"f32", "f16"};
  return kNames;
}

Names names_of(Form::Operator) {
  static constexpr std::string_view kNames[] = {
      "none",           "CONV_2D",         "DEPTHWISE_CONV_2D",
      "TRANSPOSE_CONV", "FULLY_CONNECTED", "BATCH_MATMUL",
      "CONCATENATION",  "QLinearConv",     "QLinearMatMul",
      "QGemm",          "QLinearConcat",   "ConvInteger",
      "MatMulInteger",  "MatMulNBits",     "DynamicQuantizeMatMul",
      "Conv",           "ConvTranspose",   "Gemm",
      "MatMul",         "Concat"};
  return kNames;
}

Names names_of(Form::Padding) {
  static constexpr std::string_view kNames[] = {"explicit", "same_upper", "same_lower", "valid"};
  return kNames;
}

Names names_of(Form::Activation) {
  static constexpr std::string_view kNames[] = {"none", "relu", "relu_n1_to_1", "relu6"};
  return kNames;
}

void Tensor::set_value(size_t i, double value) {
  if (has_table(dtype)) {
    data[i] = nearest_code(dtype, value);
    return;
  }
  data[i] = is_float(dtype) ? std::bit_cast<int32_t>(static_cast<float>(round_to(dtype, value)))
                            : static_cast<int32_t>(std::clamp<double>(
                                  std::nearbyint(value), lowest(dtype), highest(dtype)));
}

int64_t element_count(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t extent : shape) {
    // The count saturates, so that an absurd shape in a file fails the size limit and does not
    // wrap.
    if (__builtin_mul_overflow(count, extent, &count)) count = INT64_MAX;
  }
  return count;
}

int64_t nonempty_element_count(Shape shape) {
  std::ranges::replace(shape, 0, 1);
  return element_count(shape);
}

Shape row_major_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t i = shape.size(); i > 1; --i) {
    strides[i - 2] = strides[i - 1] * std::max<int64_t>(shape[i - 1], 1);
  }
  return strides;
}

Shape coordinates_of(int64_t index, const Shape& shape) {
  Shape coordinates(shape.size());
  for (size_t i = shape.size(); i-- > 0;) {
    coordinates[i] = index % shape[i];
    index /= shape[i];
  }
  return coordinates;
}

std::string to_string(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

Granularity Case::granularity() const {
  if (weights.block > 0) return Granularity::block;
  if (weights.scale.size() == 1) return Granularity::tensor;
  return std::ssize(weights.scale) == output_channels() ? Granularity::channel : Granularity::group;
}

InputScales Case::input_scales() const {
  if (!input().has_block_scales()) return InputScales::tensor;
  return input().block == kWholeRow ? InputScales::row : InputScales::block;
}

Case up_to_earlier_call(const Case& test, size_t index) {
  Case call = test;
  call.input() = test.earlier_calls[index].input;
  call.output = test.earlier_calls[index].output;
  call.earlier_calls.resize(index);
  return call;
}

Case without_data(Case test) {
  for (Tensor& input : test.inputs) input.data = std::vector<int32_t>();
  for (Call& call : test.earlier_calls) call.input.data = std::vector<int32_t>();
  test.weights.data = std::vector<int32_t>();
  return test;
}

int64_t value_count(const Case& test) {
  size_t count = test.weights.data.size() + (test.bias ? test.bias->data.size() : 0);
  for (const Tensor& input : test.inputs) count += input.data.size();
  for (const Call& call : test.earlier_calls) count += call.input.data.size();
  return static_cast<int64_t>(count);
}

}  // namespace quantcheck
