#include "kernels/layer.h"

#include <numeric>

#include "kernels/adapter.h"

namespace quantcheck::kernels {
namespace {

template <class T>
std::vector<T> per_channel(const qc_tensor& weights, const T* values) {
  std::vector<T> spread(weights.shape[0]);
  const int64_t share = weights.shape[0] / weights.qparam_count;
  for (int64_t c = 0; c < weights.shape[0]; ++c) spread[c] = values[c / share];
  return spread;
}

int64_t find_position(const Extent& axis, bool transposed, int64_t out, int64_t tap) {
  int64_t in = out * axis.stride + tap * axis.dilation - axis.pad_begin;
  if (transposed) {
    const int64_t scaled = out + axis.pad_begin - tap * axis.dilation;
    in = scaled % axis.stride == 0 ? scaled / axis.stride : -1;
  }
  return in < axis.in ? in : -1;
}

}  // namespace

Layer::Layer(const qc_problem& problem)
    : transposed(problem.op == QC_CONV_TRANSPOSE),
      channels_first(problem.op != QC_FULLY_CONNECTED && problem.layout == QC_NCHW),
      rank(problem.weights->rank - 2),
      groups(problem.groups),
      group_inputs(problem.weights->shape[channels_first ? 1 : rank + 1]),
      group_outputs(problem.weights->shape[0] / groups) {
  const qc_tensor& input = *problem.inputs[0];
  for (int i = 0; i < input.rank - rank - 1; ++i) batch *= input.shape[i];
  for (int i = 0; i < rank; ++i) {
    const int dim = i + (channels_first ? 2 : 1);
    axes[3 - rank + i] = {
        input.shape[dim],    problem.output->shape[dim], problem.weights->shape[dim],
        problem.strides[i],  problem.dilations[i],       problem.pads_begin[i],
        problem.pads_end[i], problem.output_padding[i]};
  }
}

std::vector<int64_t> Layer::per_axis(int64_t Extent::* member) const {
  std::vector<int64_t> values;
  for (const Extent& axis : used_axes()) values.push_back(axis.*member);
  return values;
}

bool Layer::is_padded() const {
  return std::ranges::any_of(axes, [](const Extent& a) { return a.pad_begin + a.pad_end > 0; });
}

void Layer::find_pixels(int64_t row, std::vector<int64_t>& pixels) const {
  const int64_t out_w = row % w().out;
  const int64_t out_h = row / w().out % h().out;
  const int64_t out_d = row / (w().out * h().out) % axes[0].out;
  const int64_t image = row / out_pixels();
  pixels.clear();
  for (int64_t kd = 0; kd < axes[0].kernel; ++kd) {
    const int64_t d = find_position(axes[0], transposed, out_d, kd);
    for (int64_t kh = 0; kh < h().kernel; ++kh) {
      const int64_t y = find_position(h(), transposed, out_h, kh);
      for (int64_t kw = 0; kw < w().kernel; ++kw) {
        const int64_t x = find_position(w(), transposed, out_w, kw);
        const bool inside = d >= 0 && y >= 0 && x >= 0;
        pixels.push_back(inside ? ((image * axes[0].in + d) * h().in + y) * w().in + x : -1);
      }
    }
  }
}

int64_t Layer::output_offset(int64_t row, int64_t channel) const {
  if (!channels_first) return row * outputs() + channel;
  const int64_t pixels = out_pixels();
  return (row / pixels * outputs() + channel) * pixels + row % pixels;
}

int64_t element_count(const qc_tensor& tensor) {
  return std::accumulate(tensor.shape, tensor.shape + tensor.rank, int64_t{1}, std::multiplies());
}

int64_t byte_count(const qc_tensor& tensor) {
  return element_count(tensor) * static_cast<int64_t>(qc_dtype_size(tensor.dtype));
}

std::vector<int64_t> shape_of(const qc_tensor& tensor) {
  return {tensor.shape, tensor.shape + tensor.rank};
}

int32_t lowest_of(int32_t dtype) { return qc_is_unsigned(dtype) ? 0 : -highest_of(dtype) - 1; }
int32_t highest_of(int32_t dtype) {
  if (qc_is_float(dtype) || qc_dtype_bits(dtype) >= 32) return INT32_MAX;
  return (1 << (qc_dtype_bits(dtype) - (qc_is_unsigned(dtype) ? 0 : 1))) - 1;
}

float scale_of(const qc_tensor& tensor) { return tensor.qparam_count > 0 ? tensor.scale[0] : 1.0F; }
int32_t zero_point_of(const qc_tensor& tensor) {
  return tensor.qparam_count > 0 ? tensor.zero_point[0] : 0;
}

std::vector<float> channel_scales(const qc_problem& problem) {
  return per_channel(*problem.weights, problem.weights->scale);
}

std::vector<int32_t> channel_zero_points(const qc_problem& problem) {
  return per_channel(*problem.weights, problem.weights->zero_point);
}

bool has_weight_zero_point(const qc_problem& problem, int32_t value) {
  return std::ranges::all_of(std::span(problem.weights->zero_point, problem.weights->qparam_count),
                             [&](int32_t zero) { return zero == value; });
}

std::vector<float> real_bias(const qc_problem& problem) {
  if (problem.bias == nullptr) return {};
  std::vector<float> bias(problem.weights->shape[0]);
  for (int64_t c = 0; c < std::ssize(bias); ++c) {
    const double unit = qc_is_float(problem.bias->dtype)
                            ? 1
                            : double{problem.weights->scale[qc_qparam_index(&problem, c)]} *
                                  scale_of(*problem.inputs[0]);
    bias[c] = static_cast<float>(unit * qc_load(problem.bias, c));
  }
  return bias;
}

bool has_lower_clamp(const qc_problem& problem) {
  return problem.output_min != lowest_of(problem.output->dtype);
}

bool has_upper_clamp(const qc_problem& problem) {
  return problem.output_max != highest_of(problem.output->dtype);
}

bool fuses_relu(const qc_problem& problem) {
  if (has_upper_clamp(problem) ||
      (has_lower_clamp(problem) && problem.output_min != zero_point_of(*problem.output))) {
    throw Unsupported("the library fuses no clamp but a ReLU");
  }
  return has_lower_clamp(problem);
}

void store(const qc_tensor& tensor, int64_t offset, double value) {
  if (is_8_bit(tensor)) {
    static_cast<uint8_t*>(tensor.data)[offset] = static_cast<uint8_t>(static_cast<int64_t>(value));
  } else if (tensor.dtype == QC_S16) {
    static_cast<int16_t*>(tensor.data)[offset] = static_cast<int16_t>(value);
  } else if (tensor.dtype == QC_S32) {
    static_cast<int32_t*>(tensor.data)[offset] = static_cast<int32_t>(static_cast<int64_t>(value));
  } else {
    static_cast<float*>(tensor.data)[offset] = static_cast<float>(value);
  }
}

std::vector<int16_t> unpack(const qc_tensor& tensor, bool channels_first) {
  std::vector<int16_t> values(element_count(tensor));
  if (qc_is_unsigned(tensor.dtype)) {
    std::copy_n(static_cast<const uint8_t*>(tensor.data), values.size(), values.begin());
  } else {
    std::copy_n(static_cast<const int8_t*>(tensor.data), values.size(), values.begin());
  }
  if (channels_first) return with_channels_last(tensor, values);
  return values;
}

}  // namespace quantcheck::kernels
