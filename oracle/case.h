// A Case is one problem for a kernel, with all of its data.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "oracle/formats/tables.h"
#include "oracle/types.h"

namespace quantcheck {

enum class Op : uint8_t {
#define OPERATOR(name) name,
#include "oracle/operators/list.inc"
#undef OPERATOR
};
// Layout, Quantizer, InputScales and Sums have the values of their counterparts in kernel.h.
enum class Layout : uint8_t { nhwc, nchw };
enum class Tolerance : uint8_t { steps, fitted, symmetric };
enum class Granularity : uint8_t { tensor, group, channel, block };
// A Quantizer says how a kernel may quantize a float input before it multiplies. See
// oracle/formats/quantizer.h.
enum class Quantizer : uint8_t {
  none,
  tensor_symmetric,
  tensor_asymmetric,
  tensor_7_bit,
  row_symmetric,
  row_asymmetric,
  block_symmetric,
  block_symmetric_f16,
  tensor_clipped,
  row_clipped,
  block_clipped
};
enum class InputScales : uint8_t { tensor, row, block };
enum class Sums : uint8_t { f32, f16 };
// Every other Encoding is 1 plus an index into the table of encodings.h. See
// oracle/formats/encoding.h.
enum class Encoding : uint8_t { none };
enum class Format : uint8_t { none, tflite, onnx };

Names names_of(Op);
Names names_of(Layout);
Names names_of(Tolerance);
Names names_of(Granularity);
Names names_of(Quantizer);
Names names_of(InputScales);
Names names_of(Sums);
Names names_of(Encoding);

using Shape = std::vector<int64_t>;
int64_t element_count(const Shape& shape);
// Counts the elements as if each extent of 0, such as an empty batch, were 1.
int64_t nonempty_element_count(Shape shape);
Shape row_major_strides(const Shape& shape);
Shape coordinates_of(int64_t index, const Shape& shape);
std::string to_string(const Shape& shape);

// An input with a scale for each row has blocks of this length, which no row exceeds.
inline constexpr int64_t kWholeRow = int64_t{1} << 28;

struct Tensor {
  DType dtype = DType::u8;
  Shape shape;
  // These two lists are equally long. They have one entry, or one for each block, and weights may
  // have one for each group or output channel. A float tensor keeps the defaults.
  std::vector<float> scale{1.0F};
  std::vector<int32_t> zero_point{0};
  // A tensor holds its codes here. A float tensor holds the float32 bits of each value instead, so
  // that code which only moves elements serves every type.
  std::vector<int32_t> data;
  Shape strides;  // Only the tensors of an input list have strides. Empty means row-major.

  // An element's real value is scale * (value() - zero_point) + offset.

  // The last axis of an FC's weights or input is cut into blocks of this length, and the last block
  // may be short. 0 means no blocks. In a float input, these are the blocks of the quantizer, and 0
  // means that they have the usual length. See input_block().
  int64_t block = 0;
  std::vector<float> offset;      // This is empty or, in weights, as long as `scale`.
  DType scale_type = DType::f32;  // This type holds each scale and offset exactly.
  Encoding encoding = Encoding::none;
  // An encoding with two levels has an entry in each of these lists for each superblock, but has no
  // super_offset unless it has offsets. The reference does not read them.
  std::vector<float> super_scale;
  std::vector<float> super_offset;

  // Returns element i, which is an integer code, a float, or the table's entry for a code.
  double value(size_t i) const {
    if (has_table(dtype)) return table_of(dtype)[data[i] & highest(dtype)];
    return stored(i);
  }
  // Stores the nearest value that the type can hold.
  void set_value(size_t i, double value);
  // Returns element i as a file or a kernel has it, which is a code or a float.
  double stored(size_t i) const {
    return is_float(dtype) ? double{std::bit_cast<float>(data[i])} : static_cast<double>(data[i]);
  }
  // Returns the real value of element i, whose parameters have this index.
  double real(size_t i, size_t index) const {
    return scale[index] * (value(i) - zero_point[index]) + (offset.empty() ? 0 : offset[index]);
  }

  bool has_block_scales() const { return block > 0 && !is_float(dtype); }
  int64_t blocks_per_row() const { return block > 0 ? (shape.back() + block - 1) / block : 1; }
  // Gives the rows and the columns of the blocks' parameters. An empty batch has those of one row.
  Shape block_grid() const {
    return {nonempty_element_count({shape.begin(), shape.end() - 1}), blocks_per_row()};
  }

  // Calls `visit(parameter index, begin, end)` for each run of elements that share a scale.
  template <class Visit>
  void for_each_run(const Visit& visit) const {
    const size_t row = has_block_scales() ? shape.back() : data.size() / scale.size();
    const size_t run = has_block_scales() ? block : row;
    for (size_t index = 0, start = 0; start < data.size(); start += row) {
      for (size_t begin = start; begin < start + row; begin += run)
        visit(index++, begin, std::min(begin + run, start + row));
    }
  }
  size_t parameter_at(size_t i) const {
    if (!has_block_scales()) return i / (data.size() / scale.size());
    return i / shape.back() * blocks_per_row() + i % shape.back() / block;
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
  std::optional<float> scale = 1.0F;  // Float outputs and s32 accumulators have no scale.
  int32_t zero_point = 0;
  // These are the bounds of the clamp. They are codes, or real values if the output is a float.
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

// A Window says how a filter moves along one spatial axis.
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

// A Form records how a model spelled the operator. A runtime may pick its code by these names, but
// they do not affect the arithmetic. Read a case's form through form_of(). Padding and Activation
// have the same values as in kernel.h.
struct Form {
  enum class Operator : uint8_t {
    none,
    // These are TFLite's operators.
    conv_2d,
    depthwise_conv_2d,
    transpose_conv,
    fully_connected,
    batch_matmul,
    concatenation,
    // These are ONNX's operators on integers.
    qlinear_conv,
    qlinear_matmul,
    qgemm,
    qlinear_concat,
    conv_integer,
    matmul_integer,
    // These are ONNX Runtime's operators on float inputs.
    matmul_nbits,
    dynamic_quantize_matmul,
    // These are ONNX's float operators, placed between DequantizeLinear and QuantizeLinear.
    conv,
    conv_transpose,
    gemm,
    matmul,
    concat
  };
  enum class Padding : uint8_t { explicit_pads, same_upper, same_lower, valid };
  enum class Activation : uint8_t { none, relu, relu_n1_to_1, relu6 };

  Operator op = Operator::none;
  // This is TFLite's operator version or ONNX's opset. It is 0 unless the case came from a model.
  int32_t version = 0;
  Padding padding = Padding::explicit_pads;
  Activation activation = Activation::none;

  bool is_qdq() const { return op >= Operator::conv; }
  bool operator==(const Form&) const = default;
};

Names names_of(Form::Operator);
Names names_of(Form::Padding);
Names names_of(Form::Activation);

// A row gap is the number of unused elements between the end of one row, or pixel, and the start of
// the next. Every call of a case has the same gaps.
struct RowGaps {
  int64_t input = 0;
  int64_t output = 0;

  bool operator==(const RowGaps&) const = default;
};

// A case always holds its tensors channels last, so that no algorithm is written twice. `layout`
// only says how a file and a kernel see them.
struct Case {
  Op op{};
  Layout layout = Layout::nhwc;
  int64_t groups = 1;
  std::vector<Window> windows;  // An operator with windows has one for each spatial axis.
  std::vector<Tensor> inputs;   // There is exactly one, unless the operator has an input list.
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
  Sums sums = Sums::f32;
  // This map holds the attributes that have no member above. Use it through Attribute::get() and
  // set().
  std::map<std::string_view, Shape> own_attributes;

  const Tensor& input() const { return inputs.front(); }
  Tensor& input() { return inputs.front(); }
  // The calls are numbered in the order in which they run.
  const Tensor& input_of(size_t call) const {
    return call < earlier_calls.size() ? earlier_calls[call].input : input();
  }
  bool has_weights() const;
  bool has_bias(DType type) const { return bias && bias->dtype == type; }
  int64_t output_channels() const { return weights.shape.front(); }
  // True if no single integer sum can hold the products, so that a kernel has to add floats. See
  // oracle/formats/float_sums.h.
  bool has_float_sums() const {
    return (is_float(input().dtype) || has_table(input().dtype) || input().block > 0 ||
            has_table(weights.dtype) || weights.block > 0 || !weights.offset.empty() ||
            is_half(output.dtype)) &&
           has_weights();
  }
  InputScales input_scales() const;
  // As in TFLite, an s16 input has 64-bit sums unless the bias is s32.
  bool has_64_bit_sums() const { return input().dtype == DType::s16 && !has_bias(DType::s32); }
  // Returns the index of an output channel's scale and zero point. With blocks, this is the index
  // for the channel's first block.
  size_t parameter_index(int64_t channel) const {
    return channel * weights.scale.size() / output_channels();
  }
  Granularity granularity() const;
  bool operator==(const Case&) const = default;
};

// Returns the case cut short, so that earlier call `index` becomes its last call.
Case up_to_earlier_call(const Case& test, size_t index);

// True if `holds(the case cut short after a call, the call's index)` is true for any call. The loop
// runs from the last call backward, so that it needs only one copy of the case.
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

// Returns the case with its shapes and parameters, and no values in its inputs and weights.
Case without_data(Case test);

// Counts the values of every input, the weights and the bias.
int64_t value_count(const Case& test);

}  // namespace quantcheck
