#include "oracle/operators/geometry.h"

namespace quantcheck {
namespace {

int64_t source_position(const Axis& axis, bool transposed, int64_t output, int64_t tap) {
  int64_t position = output * axis.stride - axis.pad_begin + tap * axis.dilation;
  if (transposed) {
    const int64_t spread = output + axis.pad_begin - tap * axis.dilation;
    if (spread % axis.stride != 0) return Patches::kPadding;
    position = spread / axis.stride;
  }
  return position >= 0 && position < axis.size ? position : Patches::kPadding;
}

}  // namespace

double Geometry::multiply_adds() const {
  return static_cast<double>(rows()) * static_cast<double>(output_channels()) *
         static_cast<double>(depth());
}

bool Geometry::is_valid() const {
  if (batch < 0 || groups < 1 || group_inputs < 1 || group_outputs < 1) return false;
  const bool is_fc = op == Op::fully_connected;
  if (is_fc ? groups != 1 : rank < 1) return false;
  if (vector_input && (!is_fc || rank != 0 || batch != 1)) return false;
  for (int i = 0; i < rank; ++i) {
    const Axis& a = axes[i];
    if (a.size < 1 || a.kernel < 1 || a.stride < 1 || a.dilation < 1) return false;
    if (a.pad_begin < 0 || a.pad_end < 0 || a.output_padding < 0) return false;
    if (is_fc && (a.kernel != 1 || static_cast<const Window&>(a) != Window{})) return false;
    const int64_t padding_limit = op == Op::conv_transpose ? std::max(a.stride, a.dilation) : 1;
    if (a.output_padding >= padding_limit || output_size(i) < 1) return false;
  }
  return true;
}

Shape Geometry::input_shape() const {
  if (vector_input) return {input_channels()};
  Shape shape{batch};
  for (const Axis& axis : used_axes()) shape.push_back(axis.size);
  shape.push_back(input_channels());
  return shape;
}

Shape Geometry::weights_shape() const {
  Shape shape{output_channels()};
  if (op != Op::fully_connected) {
    for (const Axis& axis : used_axes()) shape.push_back(axis.kernel);
  }
  shape.push_back(group_inputs);
  return shape;
}

Shape Geometry::output_shape() const {
  if (vector_input) return {output_channels()};
  Shape shape{batch};
  for (int i = 0; i < rank; ++i) shape.push_back(output_size(i));
  shape.push_back(output_channels());
  return shape;
}

void set_geometry(Case& test, const Geometry& geometry) {
  test.op = geometry.op;
  test.groups = geometry.groups;
  test.windows.clear();
  if (test.op != Op::fully_connected) {
    test.windows.assign(geometry.used_axes().begin(), geometry.used_axes().end());
  } else {
    test.layout = Layout::nhwc;
  }
  test.inputs.resize(1);
  test.input().shape = geometry.input_shape();
  test.weights.shape = geometry.weights_shape();
}

Patches::Patches(const Geometry& geometry) : geometry_(geometry), sources_(geometry.taps()) {
  const int unused = kMaxSpatialRank - geometry.rank;
  for (int i = 0; i < geometry.rank; ++i) {
    axes_[unused + i] = geometry.axes[i];
    output_sizes_[unused + i] = geometry.output_size(i);
  }
  for (int i = 0; i < kMaxSpatialRank; ++i) positions_[i].resize(axes_[i].kernel);
}

void Patches::move_to(int axis, int64_t output) {
  if (outputs_[axis] == output) return;
  outputs_[axis] = output;
  int64_t tap = 0;
  for (int64_t& position : positions_[axis])
    position = source_position(axes_[axis], geometry_.op == Op::conv_transpose, output, tap++);
}

std::span<const int64_t> Patches::sources(int64_t row) {
  constexpr int kLast = kMaxSpatialRank - 1;
  // Rows mostly come in order, and a step along the last axis needs no division.
  if (row == next_row_ && outputs_[kLast] + 1 < output_sizes_[kLast]) {
    move_to(kLast, outputs_[kLast] + 1);
  } else {
    image_ = row;
    for (int i = kLast; i >= 0; --i) {
      const int64_t size = output_sizes_[i];
      move_to(i, size == 1 ? 0 : image_ % size);
      if (size != 1) image_ /= size;
    }
  }
  next_row_ = row + 1;
  int64_t* source = sources_.data();
  for (const int64_t a : positions_[0]) {
    for (const int64_t b : positions_[1]) {
      const int64_t line = ((image_ * axes_[0].size + a) * axes_[1].size + b) * axes_[2].size;
      for (const int64_t c : positions_[2]) *source++ = (a | b | c) < 0 ? kPadding : line + c;
    }
  }
  return sources_;
}

}  // namespace quantcheck
