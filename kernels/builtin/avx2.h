// Declarations that the AVX2 kernels share.
#pragma once

#include <immintrin.h>

#include "kernels/builtin/simd.h"

#define QC_AVX2 __attribute__((target("avx2")))

namespace quantcheck::kernels::simd {

// Returns an FC with 4-bit weights in blocks. It quantizes its float input to 8 bits, in the same
// blocks.
QC_AVX2 inline __m256i load_vector(const void* address) {
  return _mm256_loadu_si256(static_cast<const __m256i*>(address));
}

QC_AVX2 float sum_lanes(__m256 lanes);
// Quantizes a multiple of 8 values to [-127, 127], and returns the step between two codes.
QC_AVX2 float quantize_block(const float* values, int64_t count, int8_t* codes);

Kernel blockwise_kernel();
Kernel q4_k_kernel();

}  // namespace quantcheck::kernels::simd
