// A scalar kernel for average pooling. It shares no arithmetic with the oracle.
#pragma once

#include "kernels/adapter.h"

namespace quantcheck::kernels {

// These are the numbers of a window's taps: all of them, those inside the padded image, and those
// inside the image itself.
struct PoolTaps {
  int64_t all = 0;
  int64_t padded = 0;
  int64_t image = 0;
};

using PoolDivisor = int64_t (*)(const PoolTaps& taps, bool counts_padding);

inline int64_t right_divisor(const PoolTaps& taps, bool counts_padding) {
  return counts_padding ? taps.padded : taps.image;
}

// A planted bug passes another `divisor`.
Kernel average_pool_kernel(std::string name, PoolDivisor divisor = right_divisor);

}  // namespace quantcheck::kernels
