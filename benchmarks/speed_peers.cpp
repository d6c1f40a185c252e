#include "benchmarks/speed_peers.h"

#include <ATen/Parallel.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/rand.h>
#include <fbgemm/ConvUtils.h>

namespace fbgemm {

// libtorch_cpu exports this function, but installs no header for it.
template <int Rank>
void conv_ref(const conv_param_t<Rank>& conv, const uint8_t* input, int32_t zero_point,
              const int8_t* weights, int32_t* sums);

}  // namespace fbgemm

namespace quantcheck {

std::function<void()> fbgemm_conv_ref(PeerLayer l) {
  const fbgemm::conv_param_t<2> conv(1, l.groups * l.inputs, l.groups * l.outputs, {l.size, l.size},
                                     l.groups, {3, 3}, {1, 1}, {1, 1, 1, 1});
  return [conv, input = std::vector<uint8_t>(l.size * l.size * conv.IC, 3),
          weights = std::vector<int8_t>(conv.OC * 9 * l.inputs, 5),
          sums = std::vector<int32_t>(l.size * l.size * conv.OC)]() mutable {
    fbgemm::conv_ref(conv, input.data(), 77, weights.data(), sums.data());
  };
}

std::function<void()> torch_conv2d_in_double(PeerLayer l) {
  at::set_num_threads(1);
  return [=, input = at::rand({1, l.groups * l.inputs, l.size, l.size}, at::kDouble),
          weights = at::rand({l.groups * l.outputs, l.inputs, 3, 3}, at::kDouble)] {
    at::conv2d(input, weights, {}, {1, 1}, {1, 1}, {1, 1}, l.groups);
  };
}

}  // namespace quantcheck
