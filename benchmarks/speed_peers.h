// Other references, each set up for a padded 3x3 conv of one square image, to run on one thread.
#pragma once

#include <functional>

namespace quantcheck {

struct PeerLayer {
  int size;
  int groups;
  int inputs;  // Per group, as is `outputs`.
  int outputs;
};

std::function<void()> fbgemm_conv_ref(PeerLayer layer);
std::function<void()> torch_conv2d_in_double(PeerLayer layer);

}  // namespace quantcheck
