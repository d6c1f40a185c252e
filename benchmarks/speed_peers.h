// Other reference implementations, to time beside the oracle. Each function returns a callable that
// runs a padded 3x3 conv of one square image on one thread.
#pragma once

#include <functional>

namespace quantcheck {

struct PeerLayer {
  int size;
  int groups;
  int inputs;  // `inputs` and `outputs` count the channels of one group.
  int outputs;
};

std::function<void()> fbgemm_conv_ref(PeerLayer layer);
std::function<void()> torch_conv2d_in_double(PeerLayer layer);

}  // namespace quantcheck
