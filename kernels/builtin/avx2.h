// What the kernels on vpmaddubsw share.
#pragma once

#include "kernels/builtin/simd.h"

#define QC_AVX2 __attribute__((target("avx2")))

namespace quantcheck::kernels::simd {

// An FC of 4-bit weights in blocks, by floats that it quantizes to 8 bits in the same blocks.
Kernel blockwise_kernel();

}  // namespace quantcheck::kernels::simd
