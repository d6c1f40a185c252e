#include "api/problem_view.h"

#include <quantcheck/helpers.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "oracle/layout.h"
#include "oracle/operator.h"

namespace quantcheck {
namespace {

// Buffers start with this byte, so that an output which the kernel does not write is unlikely to be
// right.
constexpr int kUnwritten = 0x5B;

void put(const qc_tensor& tensor, int64_t index, double value) {
  const auto as = [&](auto element) {
    std::memcpy(static_cast<char*>(tensor.data) + index * sizeof element, &element, sizeof element);
  };
  const auto type = static_cast<DType>(tensor.dtype);
  if (type == DType::f32) return as(static_cast<float>(value));
  if (is_half(type)) return as(qc_float_to_half(tensor.dtype, static_cast<float>(value)));
  const auto code = static_cast<int64_t>(value);
  if (size_of(type) == 1) return as(static_cast<uint8_t>(code));
  if (size_of(type) == 2) return as(static_cast<int16_t>(code));
  size_of(type) == 4 ? as(static_cast<int32_t>(code)) : as(code);
}

}  // namespace

Tensor ProblemView::output_in_memory() const {
  return spaced_rows(to_layout(test, output_shape(test)), test.gaps.output);
}

qc_tensor& ProblemView::add(BufferRole role, DType type, const Tensor& place) {
  qc_tensor& tensor = tensors.emplace_back(
      qc_tensor{static_cast<int32_t>(type), static_cast<int32_t>(place.shape.size())});
  tensor.scale_dtype = QC_F32;
  std::ranges::copy(place.shape, tensor.shape);
  std::ranges::copy(place.strides, tensor.strides);
  if (!is_unfilled_) tensor.data = allocate(role, memory_extent(place) * size_of(type));
  return tensor;
}

// A block ends exactly where its data and its slack end, so that a sanitizer sees an overrun of one
// byte. An empty buffer gets bytes in front of it, because an allocation of no bytes would still
// have one that can be read.
void* ProblemView::allocate(BufferRole role, size_t bytes) {
  const size_t alignment = std::max<size_t>(contract_.alignment, sizeof(void*));
  const size_t size = bytes + contract_.overread[role];
  const size_t least_lead = std::max<size_t>(contract_.underread[role], size == 0 ? 1 : 0);
  const size_t lead = (least_lead + alignment - 1) / alignment * alignment;
  void* block = nullptr;
  if (posix_memalign(&block, alignment, lead + size) != 0) throw std::bad_alloc();
  buffers_.emplace_back(block, std::free);
  return static_cast<char*>(std::memset(block, kUnwritten, lead + size)) + lead;
}

void ProblemView::set_parameters(qc_tensor& tensor, std::span<const float> scale,
                                 std::span<const int32_t> zero_point,
                                 std::span<const float> offset) {
  const auto copy = [&]<class T>(BufferRole role, std::span<const T> list) {
    if (is_unfilled_) return list.data();
    void* data = allocate(role, list.size_bytes());
    return static_cast<const T*>(std::memcpy(data, list.data(), list.size_bytes()));
  };
  tensor.qparam_count = static_cast<int32_t>(scale.size());
  tensor.scale = copy(kScales, scale);
  tensor.zero_point = copy(kZeroPoints, zero_point);
  if (!offset.empty()) tensor.offset = copy(kZeroPoints, offset);
}

const qc_tensor* ProblemView::add(BufferRole role, const Tensor& t) {
  Tensor place = spaced_rows(to_layout(test, t.shape), role == kInput ? test.gaps.input : 0);
  if (!t.strides.empty()) place.strides = t.strides;
  qc_tensor& tensor = add(role, t.dtype, place);
  if (!is_float(t.dtype)) set_parameters(tensor, t.scale, t.zero_point, t.offset);
  tensor.block = block_for_kernel(test, t);
  tensor.scale_dtype = static_cast<int32_t>(t.scale_type);
  if (has_table(t.dtype)) tensor.table = table_of(t.dtype).data();
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): each name is a string literal.
  if (t.encoding != Encoding::none) tensor.encoding = name_of(t.encoding).data();
  if (!t.super_scale.empty()) tensor.super_scale = t.super_scale.data();
  if (!t.super_offset.empty()) tensor.super_offset = t.super_offset.data();
  if (is_unfilled_) return &tensor;
  const Tensor laid_out{.dtype = t.dtype, .data = data_to_layout(test, t.shape, t.data)};
  const std::vector<int64_t> offsets = memory_offsets(place);
  for (size_t i = 0; i < t.data.size(); ++i) put(tensor, offsets[i], laid_out.stored(i));
  return &tensor;
}

ProblemView::ProblemView(Case given, const Contract& contract, bool is_unfilled)
    : test(std::move(given)), contract_(contract), is_unfilled_(is_unfilled) {
  for (const Tensor& input : test.inputs) inputs.push_back(add(kInput, input));
  view = fields_.problem;
  for (const auto& [name, values, real, choice] : fields_.named)
    view.attributes = &attributes_.emplace_back(
        qc_attribute{view.attributes, name.c_str(), static_cast<int32_t>(values.size()),
                     values.data(), real, choice.empty() ? nullptr : choice.c_str()});
  view.input_count = static_cast<int32_t>(inputs.size());
  view.inputs = inputs.data();
  if (test.has_weights()) view.weights = add(kWeights, test.weights);
  view.output_min = test.output.lower_clamp();
  view.output_max = test.output.upper_clamp();
  if (test.bias) {
    view.bias = &add(kBias, test.bias->dtype, spaced_rows({test.output_channels()}, 0));
    for (int64_t c = 0; c < test.output_channels() && !is_unfilled; ++c)
      put(*view.bias, c, test.bias->data[c]);
  }
  qc_tensor& output = add(kOutput, test.output.dtype, output_in_memory());
  if (test.output.scale)
    set_parameters(output, {&*test.output.scale, 1}, {&test.output.zero_point, 1});
  view.output = &output;
}

void ProblemView::copy_output_of(const ProblemView& other) {
  std::memcpy(view.output->data, other.view.output->data,
              memory_extent(output_in_memory()) * size_of(test.output.dtype));
}

Values ProblemView::written() const {
  const std::vector<int64_t> offsets = memory_offsets(output_in_memory());
  Values values(offsets.size());
  for (size_t i = 0; i < values.size(); ++i) values[i] = qc_load(view.output, offsets[i]);
  return data_from_layout(test, output_shape(test), std::move(values));
}

bool ProblemView::has_written_gap() const {
  const Tensor output = output_in_memory();
  const int64_t size = size_of(test.output.dtype);
  const int64_t row = output.shape.back();
  const auto* bytes = static_cast<const unsigned char*>(view.output->data);
  for (int64_t i = 0, end = memory_extent(output) * size; i < end && test.gaps.output > 0; ++i) {
    if (i / size % (row + test.gaps.output) >= row && bytes[i] != kUnwritten) return true;
  }
  return false;
}

}  // namespace quantcheck
