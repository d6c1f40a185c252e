#include "kernels/builtin/average_pool.h"

#include <quantcheck/helpers.h>

#include <algorithm>
#include <cmath>

namespace quantcheck::kernels {
namespace {

// Strides make one loop serve both layouts.
class Pooler {
 public:
  Pooler(const qc_problem& problem, PoolDivisor divisor)
      : p_(problem),
        in_(*problem.inputs[0]),
        out_(*problem.output),
        divisor_(divisor),
        rank_(in_.rank - 2),
        first_axis_(problem.layout == QC_NCHW ? 2 : 1),
        channel_axis_(problem.layout == QC_NCHW ? 1 : in_.rank - 1),
        counts_padding_(qc_attribute_value(&problem, "count_include_pad", 0, 0) != 0) {
    for (int i = 0; i < rank_; ++i) kernel_[i] = qc_attribute_value(&problem, "kernel_shape", i, 1);
  }

  void run() {
    for (int64_t item = 0; item < in_.shape[0]; ++item)
      each_output(0, item * in_.strides[0], item * out_.strides[0]);
  }

 private:
  void each_output(int axis, int64_t source, int64_t target) {
    if (axis == rank_) return write_pixel(source, target);
    for (int64_t i = 0; i < out_.shape[first_axis_ + axis]; ++i) {
      start_[axis] = i * p_.strides[axis] - p_.pads_begin[axis];
      each_output(axis + 1, source, target + i * out_.strides[first_axis_ + axis]);
    }
  }

  void each_tap(int axis, int64_t offset, bool is_in_padded_image, bool is_in_image) {
    if (axis == rank_) {
      ++taps_.all;
      taps_.padded += is_in_padded_image ? 1 : 0;
      if (is_in_image) pixels_.push_back(offset);
      return;
    }
    const int64_t size = in_.shape[first_axis_ + axis];
    for (int64_t tap = 0; tap < kernel_[axis]; ++tap) {
      const int64_t at = start_[axis] + tap * p_.dilations[axis];
      each_tap(axis + 1, offset + at * in_.strides[first_axis_ + axis],
               is_in_padded_image && at < size + p_.pads_end[axis],
               is_in_image && at >= 0 && at < size);
    }
  }

  void write_pixel(int64_t source, int64_t target) {
    taps_ = {};
    pixels_.clear();
    each_tap(0, source, true, true);
    taps_.image = std::ssize(pixels_);
    const double multiplier = double{in_.scale[0]} / out_.scale[0] /
                              static_cast<double>(divisor_(taps_, counts_padding_));
    for (int64_t c = 0; c < in_.shape[channel_axis_]; ++c) {
      double sum = 0;
      for (const int64_t pixel : pixels_)
        sum += qc_load(&in_, pixel + c * in_.strides[channel_axis_]) - in_.zero_point[0];
      const double code = std::clamp<double>(std::nearbyint(sum * multiplier) + out_.zero_point[0],
                                             p_.output_min, p_.output_max);
      static_cast<uint8_t*>(out_.data)[target + c * out_.strides[channel_axis_]] =
          static_cast<uint8_t>(static_cast<int32_t>(code));
    }
  }

  const qc_problem& p_;
  const qc_tensor& in_;
  const qc_tensor& out_;
  const PoolDivisor divisor_;
  const int rank_;
  const int first_axis_;
  const int channel_axis_;
  const bool counts_padding_;
  int64_t kernel_[QC_MAX_SPATIAL_RANK]{};
  int64_t start_[QC_MAX_SPATIAL_RANK]{};
  PoolTaps taps_;
  std::vector<int64_t> pixels_;  // These are the offsets of the window's pixels in the input.
};

}  // namespace

Kernel average_pool_kernel(std::string name, PoolDivisor divisor) {
  return {.name = std::move(name),
          .domain = "op == average_pool",
          .select = [](const qc_problem&) { return "scalar"; },
          .prepare = [=](const qc_problem&) -> Run {
            return [=](const qc_problem& problem) { Pooler(problem, divisor).run(); };
          }};
}

}  // namespace quantcheck::kernels
