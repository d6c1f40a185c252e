// A qc_problem's dimensions and parameters, in the form that kernels need. This shares no code with
// the oracle.
#pragma once

#include <quantcheck/helpers.h>

#include <algorithm>
#include <array>
#include <span>
#include <vector>

namespace quantcheck::kernels {

struct Extent {
  int64_t in = 1;
  int64_t out = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_begin = 0;
  int64_t pad_end = 0;
  int64_t output_padding = 0;

  bool operator==(const Extent&) const = default;
};

// A Layer is the geometry of a conv, a transposed conv or an FC. An FC has no axes, and all of its
// rows count as the batch.
struct Layer {
  explicit Layer(const qc_problem& problem);

  bool transposed;
  bool channels_first;
  int rank;
  int64_t batch = 1;
  int64_t groups;
  int64_t group_inputs;
  int64_t group_outputs;
  // The axes are depth, height and width. A lower rank leaves the leading axes at size 1.
  std::array<Extent, 3> axes{};

  const Extent& h() const { return axes[1]; }
  const Extent& w() const { return axes[2]; }
  std::span<const Extent> used_axes() const { return std::span(axes).last(rank); }
  std::vector<int64_t> per_axis(int64_t Extent::* member) const;

  int64_t inputs() const { return groups * group_inputs; }
  int64_t outputs() const { return groups * group_outputs; }
  int64_t taps() const { return axes[0].kernel * h().kernel * w().kernel; }
  int64_t depth() const { return taps() * group_inputs; }
  int64_t in_pixels() const { return axes[0].in * h().in * w().in; }
  int64_t out_pixels() const { return axes[0].out * h().out * w().out; }
  int64_t rows() const { return batch * out_pixels(); }
  bool is_depthwise() const { return group_inputs == 1 && group_outputs == 1; }
  bool is_padded() const;
  bool is_strided() const { return axes[0].stride * h().stride * w().stride > 1; }
  bool is_dilated() const { return axes[0].dilation * h().dilation * w().dilation > 1; }

  // Finds the input pixel that each tap of an output row reads, or -1 if the tap reads none.
  void find_pixels(int64_t row, std::vector<int64_t>& pixels) const;
  int64_t output_offset(int64_t row, int64_t channel) const;

  bool operator==(const Layer&) const = default;
};

// Calls `visit(row, channel, patch)` for every output. The patch holds the values of the
// channels-last input that the output sums over, and `padding(row)` where a tap reads no pixel.
template <class T, class Padding, class Visit>
void for_each_patch(const Layer& layer, const std::vector<T>& input, const Padding& padding,
                    const Visit& visit) {
  const int64_t count = layer.group_inputs;
  std::vector<int64_t> pixels;
  std::vector<T> patch;
  for (int64_t row = 0, rows = layer.rows(); row < rows; ++row) {
    layer.find_pixels(row, pixels);
    patch.resize(layer.depth());
    const T outside = padding(row);
    for (int64_t group = 0; group < layer.groups; ++group) {
      T* next = patch.data();
      for (const int64_t pixel : pixels) {
        if (count == 1) {  // In a depthwise layer, a call would cost more than the copy.
          *next++ = pixel < 0 ? outside : input[pixel * layer.groups + group];
        } else if (pixel < 0) {
          next = std::fill_n(next, count, outside);
        } else {
          next = std::copy_n(&input[(pixel * layer.groups + group) * count], count, next);
        }
      }
      for (int64_t i = 0; i < layer.group_outputs; ++i)
        visit(row, group * layer.group_outputs + i, std::span<const T>(patch));
    }
  }
}

int64_t element_count(const qc_tensor& tensor);
int64_t byte_count(const qc_tensor& tensor);
std::vector<int64_t> shape_of(const qc_tensor& tensor);
int32_t lowest_of(int32_t dtype);
int32_t highest_of(int32_t dtype);
inline bool is_8_bit(const qc_tensor& tensor) {
  return tensor.dtype == QC_U8 || tensor.dtype == QC_S8;
}
inline bool has_bias(const qc_problem& p, qc_dtype type) {
  return p.bias != nullptr && p.bias->dtype == type;
}

// A tensor without quantization parameters has scale 1 and zero point 0.
float scale_of(const qc_tensor& tensor);
int32_t zero_point_of(const qc_tensor& tensor);

// Both return one entry for each output channel.
std::vector<float> channel_scales(const qc_problem& problem);
std::vector<int32_t> channel_zero_points(const qc_problem& problem);
// Returns true if every zero point of the weights has that value.
bool has_weight_zero_point(const qc_problem& problem, int32_t value);
inline bool has_symmetric_weights(const qc_problem& p) { return has_weight_zero_point(p, 0); }

// Returns the bias in real units, whichever type it has, or an empty list if there is no bias.
std::vector<float> real_bias(const qc_problem& problem);

bool has_lower_clamp(const qc_problem& problem);
bool has_upper_clamp(const qc_problem& problem);
// Says whether the clamp is a ReLU, for a library that fuses no other activation. Throws
// Unsupported for any other clamp.
bool fuses_relu(const qc_problem& problem);

void store(const qc_tensor& tensor, int64_t offset, double value);

// Reorders the values of a channels-first tensor.
template <class T>
std::vector<T> with_channels_last(const qc_tensor& tensor, const std::vector<T>& values) {
  std::vector<T> moved(values.size());
  const int64_t channels = tensor.shape[1];
  const int64_t pixels = values.empty() ? 0 : std::ssize(values) / tensor.shape[0] / channels;
  const T* next = values.data();
  for (int64_t item = 0; item < tensor.shape[0]; ++item) {
    for (int64_t c = 0; c < channels; ++c) {
      for (int64_t p = 0; p < pixels; ++p) moved[(item * pixels + p) * channels + c] = *next++;
    }
  }
  return moved;
}

// Widens weights or an 8-bit input to int16, and puts the channels last.
std::vector<int16_t> unpack(const qc_tensor& tensor, bool channels_first);

}  // namespace quantcheck::kernels
