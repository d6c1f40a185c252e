// Declarations that the AVX2 kernels share.
#pragma once

#include "kernels/builtin/simd.h"

#define QC_AVX2 __attribute__((target("avx2")))

namespace quantcheck::kernels::simd {

// Returns an FC with 4-bit weights in blocks. It quantizes its float input to 8 bits, in the same
// blocks.
Kernel blockwise_kernel();

}  // namespace quantcheck::kernels::simd
