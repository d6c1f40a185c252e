#include <algorithm>
#include <numeric>

#include "kernels/builtin/operators.h"

namespace quantcheck::kernels {
namespace {

// Strides make one walk serve both layouts.
class WindowWalk {
 public:
  WindowWalk(const qc_problem& problem, const std::function<void(const PoolWindow&)>& visit)
      : p_(problem),
        in_(*problem.inputs[0]),
        out_(*problem.output),
        visit_(visit),
        rank_(in_.rank - 2),
        first_axis_(problem.layout == QC_NCHW ? 2 : 1) {
    for (int i = 0; i < rank_; ++i) kernel_[i] = qc_attribute_value(&problem, "kernel_shape", i, 1);
  }

  void run() {
    for (int64_t item = 0; item < in_.shape[0]; ++item)
      each_output(0, item * in_.strides[0], item * out_.strides[0]);
  }

 private:
  void each_output(int axis, int64_t source, int64_t target) {
    if (axis == rank_) {
      window_.output = target;
      window_.pixels.clear();
      window_.padded_taps = window_.all_taps = 0;
      each_tap(0, source, true, true);
      return visit_(window_);
    }
    for (int64_t i = 0; i < out_.shape[first_axis_ + axis]; ++i) {
      start_[axis] = i * p_.strides[axis] - p_.pads_begin[axis];
      each_output(axis + 1, source, target + i * out_.strides[first_axis_ + axis]);
    }
  }

  void each_tap(int axis, int64_t offset, bool is_in_padded_image, bool is_in_image) {
    if (axis == rank_) {
      ++window_.all_taps;
      window_.padded_taps += is_in_padded_image ? 1 : 0;
      if (is_in_image) window_.pixels.push_back(offset);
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

  const qc_problem& p_;
  const qc_tensor& in_;
  const qc_tensor& out_;
  const std::function<void(const PoolWindow&)>& visit_;
  const int rank_;
  const int first_axis_;
  int64_t kernel_[QC_MAX_SPATIAL_RANK]{};
  int64_t start_[QC_MAX_SPATIAL_RANK]{};
  PoolWindow window_;
};

}  // namespace

void for_each_window(const qc_problem& problem,
                     const std::function<void(const PoolWindow&)>& visit) {
  WindowWalk(problem, visit).run();
}

int64_t divisor_of(const qc_problem& p, const PoolWindow& window) {
  if (const int32_t given = qc_attribute_value(&p, "divisor_override", 0, 0)) return given;
  return qc_attribute_value(&p, "count_include_pad", 0, 0) != 0 ? window.padded_taps
                                                                : std::ssize(window.pixels);
}

Reals pooled(const qc_problem& p,
             const std::function<float(const Reals&, const PoolWindow&)>& pool) {
  const qc_tensor& input = *p.inputs[0];
  const int axis = p.layout == QC_NCHW ? 1 : input.rank - 1;
  const Reals x = dequantized(input);
  Reals y(element_count(*p.output));
  Reals values;
  for_each_window(p, [&](const PoolWindow& window) {
    for (int64_t c = 0; c < input.shape[axis]; ++c) {
      values.clear();
      for (const int64_t pixel : window.pixels)
        values.push_back(x[pixel + c * input.strides[axis]]);
      y[window.output + c * p.output->strides[axis]] = pool(values, window);
    }
  });
  return y;
}

Reals pooled(const qc_problem& p) {
  if (qc_is_op(&p, "max_pool"))
    return pooled(p,
                  [](const Reals& values, const PoolWindow&) { return std::ranges::max(values); });
  return pooled(p, [&](const Reals& values, const PoolWindow& window) {
    return std::accumulate(values.begin(), values.end(), 0.0F) /
           static_cast<float>(divisor_of(p, window));
  });
}

}  // namespace quantcheck::kernels
