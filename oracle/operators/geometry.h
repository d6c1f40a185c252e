// A Geometry holds the dimensions of a conv, a transposed conv or an FC, in one form for all three.
// Other operators fill one in too, for the features that read sizes.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "oracle/case.h"

namespace quantcheck {

inline constexpr int kMaxSpatialRank = 3;

// Adapters and model formats support particular operators, and ask for them by these names. Shared
// code asks the case's Operator instead.
inline bool is_concat(const Case& test) { return test.op == Op::concat; }
inline bool is_conv(const Case& test) {
  return test.op == Op::conv || test.op == Op::conv_transpose;
}

struct Axis : Window {
  int64_t size = 1;
  int64_t kernel = 1;

  int64_t kernel_span() const { return (kernel - 1) * dilation + 1; }
  bool operator==(const Axis&) const = default;
};

// An FC is a pointwise conv whose axes are the input's dimensions between the first and the last.
struct Geometry {
  Op op = Op::conv;
  int rank = 0;
  int64_t batch = 1;
  int64_t groups = 1;
  int64_t group_inputs = 1;
  int64_t group_outputs = 1;
  std::array<Axis, kMaxSpatialRank> axes{};  // The axes past `rank` keep their defaults.
  bool vector_input = false;                 // True for an FC whose input has the shape [K].

  bool is_transposed() const { return op == Op::conv_transpose; }
  std::span<Axis> used_axes() { return std::span(axes).first(rank); }
  std::span<const Axis> used_axes() const { return std::span(axes).first(rank); }

  int64_t output_size(int axis) const;  // The size is below 1 if the kernel does not fit.
  int64_t input_channels() const { return groups * group_inputs; }
  int64_t output_channels() const { return groups * group_outputs; }
  int64_t taps() const { return axes[0].kernel * axes[1].kernel * axes[2].kernel; }
  int64_t depth() const { return taps() * group_inputs; }
  int64_t input_pixels() const { return axes[0].size * axes[1].size * axes[2].size; }
  int64_t output_pixels() const { return output_size(0) * output_size(1) * output_size(2); }
  int64_t rows() const { return batch * output_pixels(); }
  double multiply_adds() const;
  bool is_valid() const;

  Shape input_shape() const;
  Shape weights_shape() const;
  Shape output_shape() const;
  bool operator==(const Geometry&) const = default;
};

inline int64_t Geometry::output_size(int axis) const {
  const Axis& a = axes[axis];
  if (op == Op::conv_transpose) {
    return (a.size - 1) * a.stride + a.kernel_span() + a.output_padding - a.pad_begin - a.pad_end;
  }
  const int64_t room = a.size + a.pad_begin + a.pad_end - a.kernel_span();
  if (room < 0) return 0;
  // A search calls this thousands of times for each case, so it avoids the division if it can.
  return (a.stride == 1 ? room : room / a.stride) + 1;
}

// Sets the operator, attributes and shapes, and leaves the data to the caller.
void set_geometry(Case& test, const Geometry& geometry);

// Patches finds the input pixel that each tap of each output row reads. A row is one output pixel
// of one image.
class Patches {
 public:
  // This also marks the holes between a transposed conv's strides.
  static constexpr int64_t kPadding = -1;

  explicit Patches(const Geometry& geometry);

  // Returns a pixel index for each tap. The result is valid until the next call.
  std::span<const int64_t> sources(int64_t row);

  // Copies the row's inputs for one group into `patch`, in (taps..., channel) order.
  template <class T>
  void gather(std::span<const int64_t> pixels, const std::vector<int32_t>& input, int64_t group,
              int32_t padding, int32_t offset, T* patch) const {
    const int64_t count = geometry_.group_inputs;
    for (const int64_t pixel : pixels) {
      if (pixel == kPadding) {
        for (int64_t c = 0; c < count; ++c) patch[c] = static_cast<T>(padding + offset);
      } else {
        const int32_t* values = &input[(pixel * geometry_.groups + group) * count];
        for (int64_t c = 0; c < count; ++c) patch[c] = static_cast<T>(values[c] + offset);
      }
      patch += count;
    }
  }

 private:
  void move_to(int axis, int64_t output);

  Geometry geometry_;

  // The used axes come last in these arrays, so that the innermost loop always runs over a real
  // axis.
  std::array<Axis, kMaxSpatialRank> axes_{};
  std::array<int64_t, kMaxSpatialRank> output_sizes_{1, 1, 1};
  std::array<int64_t, kMaxSpatialRank> outputs_{-1, -1, -1};
  int64_t image_ = 0;
  int64_t next_row_ = -1;
  std::array<std::vector<int64_t>, kMaxSpatialRank> positions_;
  std::vector<int64_t> sources_;
};

}  // namespace quantcheck
