/* A u8 x s8 GEMM microkernel for AVX2, with tiles of 4 rows and 8 columns, and its packing. */
#include <immintrin.h>
#include <stdint.h>
#include <string.h>

enum { MR = 4, NR = 8, KR = 4 };

/* A panel is NR biases, and then KR weights of each column in turn. */
static size_t panel_size(size_t depth) { return NR * (4 + (depth + KR - 1) / KR * KR); }

size_t gemm_packed_size(size_t columns, size_t depth) {
  return (columns + NR - 1) / NR * panel_size(depth);
}

/* w is [columns][depth]. The input's zero point is folded into the bias, which wraps modulo 2^32 as
 * the sums do. */
void gemm_pack(size_t columns, size_t depth, const int8_t* w, const int32_t* bias, int32_t a_zero,
               int8_t* packed) {
  memset(packed, 0, gemm_packed_size(columns, depth));
  for (size_t n = 0; n < columns; ++n) {
    int8_t* panel = packed + n / NR * panel_size(depth);
    uint32_t start = (uint32_t)bias[n];
    for (size_t k = 0; k < depth; ++k) {
      panel[4 * NR + (k / KR * NR + n % NR) * KR + k % KR] = w[n * depth + k];
      start -= (uint32_t)(a_zero * w[n * depth + k]);
    }
    memcpy(panel + 4 * (n % NR), &start, 4);
  }
}

/* Computes up to MR rows, and all the columns. */
__attribute__((target("avx2"))) void gemm_4x8(size_t rows, size_t columns, size_t depth,
                                              const uint8_t* a, size_t a_stride,
                                              const int8_t* packed, uint8_t* c, size_t c_stride,
                                              float multiplier, int32_t c_zero) {
  for (size_t n = 0; n < columns; n += NR) {
    __m256i sums[MR];
    for (size_t m = 0; m < MR; ++m) sums[m] = _mm256_loadu_si256((const __m256i*)packed);
    packed += 4 * NR;
    for (size_t k = 0; k < depth; k += KR, packed += NR * KR) {
      const __m256i weights = _mm256_loadu_si256((const __m256i*)packed);
      for (size_t m = 0; m < rows; ++m) {
        int32_t inputs = 0;
        memcpy(&inputs, a + m * a_stride + k, depth - k < KR ? depth - k : KR);
        const __m256i pairs = _mm256_maddubs_epi16(_mm256_set1_epi32(inputs), weights);
        sums[m] = _mm256_add_epi32(sums[m], _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
      }
    }
    for (size_t m = 0; m < rows; ++m) {
      __m256 scaled = _mm256_mul_ps(_mm256_cvtepi32_ps(sums[m]), _mm256_set1_ps(multiplier));
      scaled = _mm256_max_ps(scaled, _mm256_set1_ps((float)-c_zero));
      scaled = _mm256_min_ps(scaled, _mm256_set1_ps((float)(255 - c_zero)));
      int32_t steps[NR];
      _mm256_storeu_si256((__m256i*)steps, _mm256_cvtps_epi32(scaled));
      for (size_t i = 0; i < NR && n + i < columns; ++i)
        c[m * c_stride + n + i] = (uint8_t)(steps[i] + c_zero);
    }
  }
}
