#include "worker/encoding.h"

#include <quantcheck/helpers.h>

#include <algorithm>
#include <cstring>

#include "oracle/layout.h"
#include "oracle/problem.h"
#include "worker/c/wire.h"

namespace quantcheck {
namespace {

// The gaps of a strided input are filled with this byte.
constexpr char kGapFill = 0x5B;

// A bias and an output have no blocks, offsets or encoding.
const Tensor kPlainTensor;

struct Encoder {
  const Case& test;
  MessageWriter& message;
  bool with_data;

  void header(DType type, const Shape& shape, const Shape& strides, std::span<const float> scale,
              std::span<const int32_t> zero_point, int64_t elements,
              const Tensor& t = kPlainTensor) {
    message.word(static_cast<int>(type));
    message.word(std::ssize(shape));
    for (const int64_t extent : shape) message.word(extent);
    for (const int64_t stride : strides.empty() ? row_major_strides(shape) : strides)
      message.word(stride);
    message.word(std::ssize(scale));
    message.list(scale);
    message.list(zero_point);
    message.word(block_for_kernel(test, t));
    message.word(static_cast<int>(t.scale_type));
    const std::span<const float> table =
        has_table(type) ? table_of(type) : std::span<const float>();
    for (const std::span<const float> list : std::initializer_list<std::span<const float>>{
             t.offset, table, t.super_scale, t.super_offset}) {
      message.word(std::ssize(list));
      message.list(list);
    }
    t.encoding == Encoding::none ? message.word(0) : text(name_of(t.encoding));
    message.word(elements * size_of(type));
  }

  template <class Element, class Value>
  void elements(const std::vector<Value>& values, const Tensor* strided = nullptr) {
    const size_t size =
        (strided != nullptr ? memory_extent(*strided) : values.size()) * sizeof(Element);
    message.word(static_cast<int64_t>(size));
    char* bytes = message.space(size);
    const auto put = [bytes](size_t offset, Value value) {
      const auto element = static_cast<Element>(value);
      std::memcpy(bytes + offset * sizeof element, &element, sizeof element);
    };
    if (strided == nullptr) {
      size_t offset = 0;
      for (const Value value : values) put(offset++, value);
      return;
    }
    std::fill_n(bytes, size, kGapFill);
    const std::vector<int64_t> offsets = memory_offsets(*strided);
    for (size_t i = 0; i < values.size(); ++i) put(offsets[i], values[i]);
  }

  template <class Value, class ToFloat>
  void halves(DType type, const std::vector<Value>& values, const ToFloat& to_float) {
    std::vector<uint16_t> bits(values.size());
    std::ranges::transform(values, bits.begin(), [&](Value value) {
      return qc_float_to_half(static_cast<int>(type), to_float(value));
    });
    elements<uint16_t>(bits);
  }

  void data(const Tensor& t, const std::vector<int32_t>& values) {
    const Tensor* strided = t.strides.empty() ? nullptr : &t;
    if (is_half(t.dtype))
      return halves(t.dtype, values, [](int32_t bits) { return std::bit_cast<float>(bits); });
    if (size_of(t.dtype) == 1) return elements<uint8_t>(values, strided);
    if (size_of(t.dtype) == 2) return elements<int16_t>(values, strided);
    elements<int32_t>(values, strided);
  }

  void tensor(const Tensor& t, int64_t gap = 0) {
    const size_t count = is_float(t.dtype) ? 0 : t.scale.size();
    header(t.dtype, to_layout(test, t.shape),
           gap > 0 ? spaced_rows(t.shape, gap).strides : t.strides, {t.scale.data(), count},
           {t.zero_point.data(), count}, memory_extent(t), t);
    if (!with_data) return message.word(0);
    if (is_channels_first(test)) return data(t, data_to_layout(test, t.shape, t.data));
    data(t, t.data);
  }

  void bias(const Bias& b) {
    header(b.dtype, {test.output_channels()}, {}, {}, {}, test.output_channels());
    if (!with_data) return message.word(0);
    if (is_half(b.dtype))
      return halves(b.dtype, b.data, [](double value) { return static_cast<float>(value); });
    if (b.dtype == DType::s32) return elements<int32_t>(b.data);
    if (b.dtype == DType::s64) return elements<int64_t>(b.data);
    elements<float>(b.data);
  }

  void call(std::span<const Tensor> inputs, const Output& output, const Shape& shape) {
    message.word(output.lower_clamp());
    message.word(output.upper_clamp());
    message.word(std::ssize(inputs));
    for (const Tensor& input : inputs) tensor(input, test.gaps.input);
    const float scale = output.scale.value_or(1);
    const size_t count = output.scale ? 1 : 0;
    header(output.dtype, to_layout(test, shape),
           test.gaps.output > 0 ? spaced_rows(shape, test.gaps.output).strides : Shape{},
           {&scale, count}, {&output.zero_point, count}, element_count(shape));
    message.word(0);
  }

  void text(std::string_view words) {
    message.word(std::ssize(words) + 1);
    char* bytes = message.space(words.size() + 1);
    bytes[words.copy(bytes, words.size())] = '\0';
  }

  void attributes() {
    const ProblemFields fields = problem_fields_of(test);
    const qc_problem& p = fields.problem;
    message.word(p.op);
    message.word(p.layout);
    std::memcpy(message.space(WIRE_ATTRIBUTE_BYTES),
                reinterpret_cast<const char*>(&p) + offsetof(qc_problem, groups),
                WIRE_ATTRIBUTE_BYTES);
    text(p.op_name);
    message.word(std::ssize(fields.named));
    for (const auto& [name, values, real, choice] : fields.named) {
      text(name);
      message.word(std::ssize(values));
      message.list(std::span(values));
      message.list(std::span(&real, 1));
      choice.empty() ? message.word(0) : text(choice);
    }
  }

  void problem() {
    attributes();
    message.word(test.has_weights() ? 1 : 0);
    if (test.has_weights()) tensor(test.weights);
    message.word(test.bias ? 1 : 0);
    if (test.bias) bias(*test.bias);
    const std::span<const Call> earlier = with_data ? test.earlier_calls : std::span<const Call>();
    message.word(std::ssize(earlier) + 1);
    for (const Call& c : earlier) call({&c.input, 1}, c.output, output_shape(test, c.input));
    call(test.inputs, test.output, output_shape(test));
  }
};

template <class Element>
Values widen(std::string_view bytes) {
  Values values(bytes.size() / sizeof(Element));
  for (size_t i = 0; i < values.size(); ++i) {
    Element element{};
    std::memcpy(&element, &bytes[i * sizeof element], sizeof element);
    values[i] = element;
  }
  return values;
}

}  // namespace

void encode_problem(const Case& test, bool with_data, MessageWriter& message) {
  Encoder{test, message, with_data}.problem();
}

Values decode_output(const Case& test, const Shape& shape, std::string_view bytes) {
  const DType type = test.output.dtype;
  Values values;
  if (is_half(type)) {
    values = widen<uint16_t>(bytes);
    for (double& value : values)
      value = qc_half_to_float(static_cast<int>(type), static_cast<uint16_t>(value));
  } else {
    constexpr Values (*kWiden[])(std::string_view) = {widen<uint8_t>, widen<int8_t>, widen<int32_t>,
                                                      widen<float>, widen<int16_t>};
    values = kWiden[static_cast<size_t>(type)](bytes);
  }
  return data_from_layout(test, shape, std::move(values));
}

}  // namespace quantcheck
