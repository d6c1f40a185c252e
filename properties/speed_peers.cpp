#include "properties/speed_peers.h"

#include <ATen/Parallel.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/rand.h>
#include <fbgemm/ConvUtils.h>

namespace fbgemm {

// libtorch_cpu exports it, and installs no header for it.
template <int Rank>
void conv_ref(const conv_param_t<Rank>& conv, const uint8_t* input, int32_t zero_point,
              const int8_t* weights, int32_t* sums);

}  // namespace fbgemm

namespace quantcheck {

std::function<void()> fbgemm_conv_ref(const Geometry& g) {
  const auto narrow = [](int64_t value) { return static_cast<int>(value); };
  const Axis& h = g.axes[0];
  const Axis& w = g.axes[1];
  const fbgemm::conv_param_t<2> conv(
      narrow(g.batch), narrow(g.input_channels()), narrow(g.output_channels()),
      {narrow(h.size), narrow(w.size)}, narrow(g.groups), {narrow(h.kernel), narrow(w.kernel)},
      {narrow(h.stride), narrow(w.stride)},
      {narrow(h.pad_begin), narrow(w.pad_begin), narrow(h.pad_end), narrow(w.pad_end)});
  return [conv, input = std::vector<uint8_t>(element_count(g.input_shape()), 3),
          weights = std::vector<int8_t>(element_count(g.weights_shape()), 5),
          sums = std::vector<int32_t>(element_count(g.output_shape()))]() mutable {
    fbgemm::conv_ref(conv, input.data(), 77, weights.data(), sums.data());
  };
}

std::function<void()> torch_conv2d_in_double(const Geometry& g) {
  at::set_num_threads(1);
  const Axis& h = g.axes[0];
  const Axis& w = g.axes[1];
  return
      [=, input = at::rand({g.batch, g.input_channels(), h.size, w.size}, at::kDouble),
       weights = at::rand({g.output_channels(), g.group_inputs, h.kernel, w.kernel}, at::kDouble)] {
        at::conv2d(input, weights, {}, {h.stride, w.stride}, {h.pad_begin, w.pad_begin}, {1, 1},
                   g.groups);
      };
}

}  // namespace quantcheck
