// Microkernels on vpmaddubsw, which adds two u8 x s8 products in int16, and saturates.
#include <immintrin.h>

#include <algorithm>
#include <cstring>

#include "kernels/builtin/avx2.h"

namespace quantcheck::kernels::simd {
namespace {

constexpr int64_t kLanes = 8;
constexpr int64_t kVectorBytes = 32;

QC_AVX2 void store_vector(void* address, __m256i vector) {
  _mm256_storeu_si256(static_cast<__m256i*>(address), vector);
}

QC_AVX2 __m256i add_quads(__m256i sums, __m256i inputs, const int8_t* weights) {
  const __m256i pairs = _mm256_maddubs_epi16(inputs, load_vector(weights));
  return _mm256_add_epi32(sums, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
}

QC_AVX2 const int8_t* multiply_patch(const uint8_t* patch, int64_t depth, const int8_t* packed,
                                     int64_t channels, int32_t* sums) {
  for (int64_t c = 0; c < channels; c += kLanes) {
    __m256i block = _mm256_setzero_si256();
    for (int64_t k = 0; k < depth; k += kQuad, packed += kVectorBytes) {
      int32_t quad = 0;
      std::memcpy(&quad, patch + k, sizeof quad);
      block = add_quads(block, _mm256_set1_epi32(quad), packed);
    }
    store_vector(sums + c, block);
  }
  return packed;
}

// Works on sixteen channels at a time. Two taps are interleaved, so that they form the pair that
// vpmaddubsw adds.
QC_AVX2 void multiply_depthwise(std::span<const uint8_t* const> pixels, const int8_t* packed,
                                int64_t channels, int32_t* sums) {
  for (int64_t c = 0; c < channels; c += 2 * kLanes) {
    __m256i low = _mm256_setzero_si256();
    __m256i high = _mm256_setzero_si256();
    for (size_t tap = 0; tap < pixels.size(); tap += 2, packed += kVectorBytes) {
      const uint8_t* partner = pixels[std::min(tap + 1, pixels.size() - 1)];
      const __m128i a = _mm_loadu_si128(reinterpret_cast<const __m128i*>(pixels[tap] + c));
      const __m128i b = _mm_loadu_si128(reinterpret_cast<const __m128i*>(partner + c));
      const __m256i interleaved =
          _mm256_set_m128i(_mm_unpackhi_epi8(a, b), _mm_unpacklo_epi8(a, b));
      const __m256i pairs = _mm256_maddubs_epi16(interleaved, load_vector(packed));
      low = _mm256_add_epi32(low, _mm256_cvtepi16_epi32(_mm256_castsi256_si128(pairs)));
      high = _mm256_add_epi32(high, _mm256_cvtepi16_epi32(_mm256_extracti128_si256(pairs, 1)));
    }
    store_vector(sums + c, low);
    store_vector(sums + c + kLanes, high);
  }
}

// A vector of output channels spans several groups, so each lane gathers from its own group.
QC_AVX2 void multiply_groupwise(std::span<const uint8_t* const> pixels, const int8_t* packed,
                                std::span<const int32_t> group_starts, int64_t group_inputs,
                                int32_t* sums) {
  for (size_t c = 0; c < group_starts.size(); c += kLanes) {
    const __m256i starts = load_vector(&group_starts[c]);
    __m256i block = _mm256_setzero_si256();
    for (const uint8_t* pixel : pixels) {
      for (int64_t k = 0; k < group_inputs; k += kQuad, packed += kVectorBytes) {
        const auto* base = reinterpret_cast<const int*>(pixel + k);
        block = add_quads(block, _mm256_i32gather_epi32(base, starts, 1), packed);
      }
    }
    store_vector(sums + c, block);
  }
}

// This clamps in float first, because vcvtps2dq turns anything outside int32 into INT32_MIN.
QC_AVX2 void requantize(const Operands& operands, const float* multipliers, const float* float_bias,
                        int32_t* values) {
  const __m256 low = _mm256_set1_ps(static_cast<float>(operands.output_min - operands.output_zero));
  const __m256 high =
      _mm256_set1_ps(static_cast<float>(operands.output_max - operands.output_zero));
  for (int64_t c = 0; c < operands.layer.outputs(); c += 8) {
    __m256 scaled = _mm256_cvtepi32_ps(load_vector(values + c));
    scaled = _mm256_add_ps(scaled, _mm256_loadu_ps(float_bias + c));
    scaled = _mm256_mul_ps(scaled, _mm256_loadu_ps(multipliers + c));
    const __m256i rounded = _mm256_cvtps_epi32(_mm256_min_ps(_mm256_max_ps(scaled, low), high));
    store_vector(values + c, _mm256_add_epi32(rounded, _mm256_set1_epi32(operands.output_zero)));
  }
}

RowKernel pack_groupwise(const Layer& layer, std::span<const int16_t> weights) {
  const int64_t inputs = layer.group_inputs;
  const int64_t padded_inputs = round_up(inputs, kQuad);
  std::vector<int16_t> padded(layer.outputs() * layer.taps() * padded_inputs);
  for (int64_t i = 0; i < std::ssize(weights); ++i) {
    padded[i / inputs * padded_inputs + i % inputs] = weights[i];
  }
  std::vector<int8_t> packed;
  pack_weights(padded, layer.taps() * padded_inputs, kLanes, kQuad, packed);
  std::vector<int32_t> starts(round_up(layer.outputs(), kLanes));
  for (int64_t c = 0; c < layer.outputs(); ++c) {
    starts[c] = static_cast<int32_t>(c / layer.group_outputs * inputs);
  }
  return [inputs, packed = std::move(packed), starts = std::move(starts)](
             std::span<const uint8_t* const> pixels, int32_t* sums) {
    multiply_groupwise(pixels, packed.data(), starts, inputs, sums);
  };
}

}  // namespace

std::vector<Kernel> kernels() {
  const Pack gemm = [](const Layer& layer, std::span<const int16_t> weights) {
    return pack_gemm(layer, weights, kLanes, multiply_patch);
  };
  std::vector<Kernel> all =
      kernels_for({"avx2", QC_U8, QC_SATURATES_ADJACENT_PAIRS, requantize, gemm,
                   pack_depthwise<multiply_depthwise, 2>, pack_groupwise});
  all.push_back(blockwise_kernel());
  all.push_back(q4_k_kernel());
  std::ranges::move(operator_kernels_for("avx2"), std::back_inserter(all));
  return all;
}

}  // namespace quantcheck::kernels::simd
