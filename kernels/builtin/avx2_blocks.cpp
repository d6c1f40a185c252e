// An FC that multiplies blocks of 4-bit weights by dynamically quantized 8-bit activations. A
// weight's code is at most 15, so vpmaddubsw cannot saturate.
#include <immintrin.h>

#include <algorithm>

#include "kernels/builtin/avx2.h"

namespace quantcheck::kernels::simd {
namespace {

// A chunk is the number of codes in one vector. A block is a whole number of chunks.
constexpr int64_t kChunk = 32;

// Returns eight partial sums of (code - zero point) * input.
QC_AVX2 __m256i dot_block(const uint8_t* packed, int32_t zero, const int8_t* codes, int64_t count) {
  __m256i sums = _mm256_setzero_si256();
  for (int64_t k = 0; k < count; k += kChunk) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(packed + k / 2));
    const __m256i weights =
        _mm256_and_si256(_mm256_set_m128i(_mm_srli_epi16(bytes, 4), bytes), _mm256_set1_epi8(15));
    const __m256i inputs = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(codes + k));
    const __m256i pairs =
        _mm256_sub_epi16(_mm256_maddubs_epi16(weights, inputs),
                         _mm256_maddubs_epi16(_mm256_set1_epi8(static_cast<char>(zero)), inputs));
    sums = _mm256_add_epi32(sums, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
  }
  return sums;
}

class BlockwiseFc {
 public:
  explicit BlockwiseFc(const qc_tensor& weights)
      : block_(weights.block),
        blocks_(qc_block_count(&weights)),
        shift_(weights.dtype == QC_S4 ? 8 : 0),
        packed_(weights.shape[0] * padded_depth() / 2),
        row_(padded_depth()),
        codes_(padded_depth()),
        steps_(blocks_) {
    // Byte j of a chunk holds codes j and j + 16. A short last block is filled with zeros.
    const int64_t depth = weights.shape[1];
    for (int64_t c = 0; c < weights.shape[0]; ++c) {
      for (int64_t k = 0; k < depth; ++k) {
        const int code = static_cast<int>(qc_load(&weights, c * depth + k)) + shift_;
        packed_[(c * padded_depth() + k / kChunk * kChunk) / 2 + k % 16] |=
            code << (k % kChunk / 16 * 4);
      }
    }
  }

  QC_AVX2 void run(const qc_problem& p) {
    const qc_tensor& input = *p.inputs[0];
    for (int64_t row = 0; row < qc_rows(&input); ++row) {
      std::copy_n(static_cast<const float*>(input.data) + row * qc_row_stride(&input),
                  qc_columns(&input), row_.begin());
      for (int64_t b = 0; b < blocks_; ++b)
        steps_[b] = quantize_block(&row_[b * block_], block_, &codes_[b * block_]);
      for (int64_t c = 0; c < p.weights->shape[0]; ++c) {
        __m256 sums = _mm256_setzero_ps();
        for (int64_t b = 0, i = c * blocks_; b < blocks_; ++b, ++i) {
          const __m256i products =
              dot_block(&packed_[i * block_ / 2], p.weights->zero_point[i] + shift_,
                        &codes_[b * block_], block_);
          sums =
              _mm256_add_ps(sums, _mm256_mul_ps(_mm256_cvtepi32_ps(products),
                                                _mm256_set1_ps(steps_[b] * p.weights->scale[i])));
        }
        const float bias = p.bias != nullptr ? static_cast<float>(qc_load(p.bias, c)) : 0;
        qc_store_real(&p, row * qc_row_stride(p.output) + c, sum_lanes(sums) + bias);
      }
    }
  }

 private:
  int64_t padded_depth() const { return blocks_ * block_; }

  int64_t block_;
  int64_t blocks_;
  int shift_;
  std::vector<uint8_t> packed_;
  std::vector<float> row_;
  std::vector<int8_t> codes_;
  std::vector<float> steps_;
};

}  // namespace

QC_AVX2 float sum_lanes(__m256 lanes) {
  __m128 sum = _mm_add_ps(_mm256_castps256_ps128(lanes), _mm256_extractf128_ps(lanes, 1));
  sum = _mm_hadd_ps(sum, sum);
  return _mm_cvtss_f32(_mm_hadd_ps(sum, sum));
}

QC_AVX2 float quantize_block(const float* values, int64_t count, int8_t* codes) {
  __m256 most = _mm256_setzero_ps();
  for (int64_t k = 0; k < count; k += 8)
    most =
        _mm256_max_ps(most, _mm256_andnot_ps(_mm256_set1_ps(-0.0F), _mm256_loadu_ps(values + k)));
  std::array<float, 8> lanes{};
  _mm256_storeu_ps(lanes.data(), most);
  const float largest = std::ranges::max(lanes);
  const __m256 inverse = _mm256_set1_ps(largest > 0 ? 127 / largest : 0);
  for (int64_t k = 0; k < count; k += 8) {
    const __m256i whole = _mm256_cvtps_epi32(_mm256_mul_ps(_mm256_loadu_ps(values + k), inverse));
    const __m128i words =
        _mm_packs_epi32(_mm256_castsi256_si128(whole), _mm256_extracti128_si256(whole, 1));
    _mm_storel_epi64(reinterpret_cast<__m128i*>(codes + k), _mm_packs_epi16(words, words));
  }
  return largest / 127;
}

Kernel blockwise_kernel() {
  constexpr uint32_t kFloats = bits(QC_F32, QC_F16, QC_BF16);
  return {.name = "builtin/avx2-q4",
          .flags = QC_REUSE_ACROSS_SHAPES | QC_TAKES_ROW_STRIDES,
          .isa = "avx2",
          .unavailable = missing_isa("avx2"),
          .domain = "block % 32 == 0",
          .select = [](const qc_problem&) { return "q4"; },
          .prepare = [](const qc_problem& first) -> Run {
            return [fc = BlockwiseFc(*first.weights)](const qc_problem& problem) mutable {
              fc.run(problem);
            };
          },
          .formats = {.inputs = bits(QC_F32),
                      .weights = bits(QC_U4, QC_S4),
                      .biases = kFloats,
                      .outputs = kFloats,
                      .scales = kFloats,
                      .quantizers = bits(QC_BLOCK_SYMMETRIC),
                      .blocks = 1}};
}

}  // namespace quantcheck::kernels::simd
