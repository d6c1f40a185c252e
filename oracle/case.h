// One problem for a kernel, with all of its data.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "oracle/types.h"

namespace quantcheck {

// Op, Layout and Quantizer have the values of their counterparts in kernel.h.
enum class Op : uint8_t { fully_connected, conv, conv_transpose, concat };
enum class Layout : uint8_t { nhwc, nchw };
enum class Tolerance : uint8_t { steps, fitted, symmetric };
enum class Granularity : uint8_t { tensor, group, channel, block };
// What a kernel may do to a float input before it multiplies: oracle/formats/quantizer.h.
enum class Quantizer : uint8_t {
  none,
  tensor_symmetric,
  tensor_asymmetric,
  tensor_7_bit,
  row_symmetric,
  row_asymmetric,
  block_symmetric,
  block_symmetric_f16
};
enum class Format : uint8_t { none, tflite, onnx };

Names names_of(Op);
Names names_of(Layout);
Names names_of(Tolerance);
Names names_of(Granularity);
Names names_of(Quantizer);

using Shape = std::vector<int64_t>;
int64_t element_count(const Shape& shape);
Shape row_major_strides(const Shape& shape);
Shape coordinates_of(int64_t index, const Shape& shape);
std::string to_string(const Shape& shape);

struct Tensor {
  DType dtype = DType::u8;
  Shape shape;
  // Equally long: one entry, or for weights one per group, output channel or block. A float tensor
  // keeps these two as they are.
  std::vector<float> scale{1.0F};
  std::vector<int32_t> zero_point{0};
  // Codes. A float tensor has the bits of each value as a float32, so that whatever only moves
  // elements serves every type.
  std::vector<int32_t> data;
  Shape strides;  // A concat input's place in memory; empty for row-major.

  // Of weights, whose real values are scale * (code - zero_point) + offset.
  int64_t block = 0;              // Along an FC's depth; the last may be short. 0 for none.
  std::vector<float> offset;      // Empty, or as long as `scale`.
  DType scale_type = DType::f32;  // Holds each scale and offset exactly.

  // The code, or the float.
  double value(size_t i) const {
    return is_float(dtype) ? double{std::bit_cast<float>(data[i])} : static_cast<double>(data[i]);
  }
  // To the nearest that the type has.
  void set_value(size_t i, double value);
  int64_t blocks_per_channel() const { return block > 0 ? (shape.back() + block - 1) / block : 1; }

  // Calls `visit(parameter index, begin, end)` for each run of elements with one scale.
  template <class Visit>
  void for_each_run(const Visit& visit) const {
    const size_t rows = scale.size() / blocks_per_channel();
    const size_t row = data.size() / rows;
    const size_t run = block > 0 ? block : row;
    for (size_t index = 0, start = 0; start < data.size(); start += row) {
      for (size_t begin = start; begin < start + row; begin += run)
        visit(index++, begin, std::min(begin + run, start + row));
    }
  }
  size_t parameter_at(size_t i) const {
    if (block == 0) return i / (data.size() / scale.size());
    return i / shape.back() * blocks_per_channel() + i % shape.back() / block;
  }

  bool operator==(const Tensor&) const = default;
};

struct Bias {
  DType dtype = DType::s32;
  std::vector<double> data;  // A double holds every type exactly.

  bool operator==(const Bias&) const = default;
};

struct Output {
  DType dtype = DType::u8;
  std::optional<float> scale = 1.0F;  // Absent for floats, and for s32 accumulators.
  int32_t zero_point = 0;
  // Of a float output, these are real values.
  std::optional<int32_t> min;
  std::optional<int32_t> max;

  bool is_accumulator() const { return dtype == DType::s32 && !scale; }
  int32_t lower_clamp() const { return min.value_or(lowest(dtype)); }
  int32_t upper_clamp() const { return max.value_or(highest(dtype)); }
  bool is_clamped() const {
    return lower_clamp() != lowest(dtype) || upper_clamp() != highest(dtype);
  }
  bool operator==(const Output&) const = default;
};

// How the kernel moves along one spatial axis.
struct Window {
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_begin = 0;
  int64_t pad_end = 0;
  int64_t output_padding = 0;

  bool operator==(const Window&) const = default;
};

struct Call {
  Tensor input;
  Output output;

  bool operator==(const Call&) const = default;
};

// How a model writes the case. A runtime picks its code by these names, and the numbers alone fix
// the arithmetic. Read it through form_of(). Padding and Activation have the values of kernel.h.
struct Form {
  enum class Operator : uint8_t {
    none,
    // TFLite
    conv_2d,
    depthwise_conv_2d,
    transpose_conv,
    fully_connected,
    batch_matmul,
    concatenation,
    // ONNX, on integers
    qlinear_conv,
    qlinear_matmul,
    qgemm,
    qlinear_concat,
    conv_integer,
    matmul_integer,
    // ONNX Runtime, on floats
    matmul_nbits,
    dynamic_quantize_matmul,
    // ONNX, between DequantizeLinear and QuantizeLinear
    conv,
    conv_transpose,
    gemm,
    matmul,
    concat
  };
  enum class Padding : uint8_t { explicit_pads, same_upper, same_lower, valid };
  enum class Activation : uint8_t { none, relu, relu_n1_to_1, relu6 };

  Operator op = Operator::none;
  int32_t version = 0;  // TFLite's operator version or ONNX's opset. Only a model's layer has one.
  Padding padding = Padding::explicit_pads;
  Activation activation = Activation::none;

  bool is_qdq() const { return op >= Operator::conv; }
  bool operator==(const Form&) const = default;
};

Names names_of(Form::Operator);
Names names_of(Form::Padding);
Names names_of(Form::Activation);

// Elements between the end of one row, or pixel, and the start of the next, in every call.
struct RowGaps {
  int64_t input = 0;
  int64_t output = 0;

  bool operator==(const RowGaps&) const = default;
};

// Conv tensors are always held channels last, so that no algorithm is written twice. `layout`
// only says how a file and a kernel see them.
struct Case {
  Op op = Op::fully_connected;
  Layout layout = Layout::nhwc;
  int64_t groups = 1;
  std::vector<Window> windows;  // One per spatial axis of a conv.
  std::vector<Tensor> inputs;   // Exactly one, except for concat.
  Tensor weights;
  std::optional<Bias> bias;
  Output output;
  int64_t axis = 0;
  int64_t threads = 1;
  std::vector<Call> earlier_calls;
  Tolerance tolerance = Tolerance::steps;
  Form form;
  RowGaps gaps;
  Quantizer quantizer = Quantizer::none;

  const Tensor& input() const { return inputs.front(); }
  Tensor& input() { return inputs.front(); }
  bool is_concat() const { return op == Op::concat; }
  bool is_conv() const { return op == Op::conv || op == Op::conv_transpose; }
  bool has_bias(DType type) const { return bias && bias->dtype == type; }
  int64_t output_channels() const { return weights.shape.front(); }
  // No one integer sum holds the products, so a kernel adds floats: oracle/formats/float_sums.h.
  bool has_float_sums() const {
    return is_float(input().dtype) || weights.block > 0 || !weights.offset.empty() ||
           is_half(output.dtype);
  }
  // As in TFLite, only an s32 bias ties the sums of s16 inputs to 32 bits.
  bool has_64_bit_sums() const { return input().dtype == DType::s16 && !has_bias(DType::s32); }
  // Which entry of the weights' scale and zero point an output channel uses, or starts with.
  size_t parameter_index(int64_t channel) const {
    return channel * weights.scale.size() / output_channels();
  }
  Granularity granularity() const;
  bool operator==(const Case&) const = default;
};

// The case as it stands at one of its earlier calls: that call last, after those before it.
Case up_to_earlier_call(const Case& test, size_t index);

// Asks `holds(the case up to that call, call)`, from the last call back, so that one copy serves.
template <class Predicate>
bool any_call(const Case& test, const Predicate& holds) {
  if (holds(test, test.earlier_calls.size())) return true;
  if (test.earlier_calls.empty()) return false;
  Case cut = test;
  while (!cut.earlier_calls.empty()) {
    cut.input() = std::move(cut.earlier_calls.back().input);
    cut.output = cut.earlier_calls.back().output;
    cut.earlier_calls.pop_back();
    if (holds(cut, cut.earlier_calls.size())) return true;
  }
  return false;
}

// Every input and weight, and the bias.
int64_t value_count(const Case& test);

}  // namespace quantcheck
