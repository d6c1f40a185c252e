// An FC that multiplies Q4_K weights by a Q8_K input, both in ggml's layout. The input arrives in
// that encoding, or as floats that the kernel quantizes.
//
// A superblock of 256 weights adds
//
//   input scale x (scale x Σ sub-scale x Σ code x input  -  offset x Σ sub-offset x Σ input)
//
// where the inner sums run over the 32 weights of a block. Both outer sums are exact in int32.
#include <quantcheck/encodings.h>

#include <array>

#include "kernels/builtin/avx2.h"

namespace quantcheck::kernels::simd {
namespace {

constexpr int64_t kSuperblock = 256;

struct WeightSuperblock {
  uint16_t scale, offset;
  std::array<uint8_t, 12> levels;
  // Each 32 bytes hold one block in their low nibbles, and the next block in their high ones.
  std::array<uint8_t, kSuperblock / 2> nibbles;

  // `kind` is 0 for the sub-scale and 1 for the sub-offset.
  int16_t level(int kind, int block) const {
    const int first = levels[4 * kind + block % 4];
    return static_cast<int16_t>(block < 4 ? first & 63
                                          : (levels[4 + block] >> 4 * kind & 15) | first >> 6 << 4);
  }
};

struct InputSuperblock {
  float scale;
  std::array<int8_t, kSuperblock> codes;
  std::array<int16_t, kSuperblock / 16> sums;
};

QC_AVX2 float dot_superblocks(const WeightSuperblock* weights, const InputSuperblock* input,
                              int64_t count) {
  __m256 total = _mm256_setzero_ps();
  for (const WeightSuperblock* w = weights; w < weights + count; ++w, ++input) {
    __m256i products = _mm256_setzero_si256();
    std::array<int16_t, kSuperblock / 16> sub_offsets{};
    for (int block = 0; block < 8; ++block) {
      const __m256i bytes = load_vector(&w->nibbles[block / 2 * 32]);
      const __m256i codes = _mm256_and_si256(block % 2 == 0 ? bytes : _mm256_srli_epi16(bytes, 4),
                                             _mm256_set1_epi8(15));
      const __m256i pairs = _mm256_maddubs_epi16(codes, load_vector(&input->codes[block * 32]));
      products = _mm256_add_epi32(products,
                                  _mm256_madd_epi16(pairs, _mm256_set1_epi16(w->level(0, block))));
      sub_offsets[2 * block] = sub_offsets[2 * block + 1] = w->level(1, block);
    }
    const __m256i offsets =
        _mm256_madd_epi16(load_vector(sub_offsets.data()), load_vector(input->sums.data()));
    const float scale = input->scale * qc_half_to_float(QC_F16, w->scale);
    const float offset = input->scale * qc_half_to_float(QC_F16, w->offset);
    total =
        _mm256_add_ps(total, _mm256_mul_ps(_mm256_cvtepi32_ps(products), _mm256_set1_ps(scale)));
    total =
        _mm256_sub_ps(total, _mm256_mul_ps(_mm256_cvtepi32_ps(offsets), _mm256_set1_ps(offset)));
  }
  return sum_lanes(total);
}

void load_input_row(const qc_tensor& input, int64_t row, std::span<InputSuperblock> blocks) {
  if (input.encoding != nullptr)
    return qc_pack_row(qc_find_encoding(input.encoding), &input, row, blocks.data());
  const float* values = static_cast<const float*>(input.data) + row * qc_row_stride(&input);
  for (InputSuperblock& block : blocks) {
    block.scale = quantize_block(values, kSuperblock, block.codes.data());
    block.sums = {};
    for (size_t k = 0; k < kSuperblock; ++k) block.sums[k / 16] += block.codes[k];
    values += kSuperblock;
  }
}

Run prepare_q4_k(const qc_problem& first) {
  const int64_t channels = first.weights->shape[0];
  const int64_t count = first.weights->shape[1] / kSuperblock;
  std::vector<WeightSuperblock> weights(channels * count);
  for (int64_t c = 0; c < channels; ++c)
    qc_pack_row(qc_find_encoding("q4_K"), first.weights, c, &weights[c * count]);
  return [=, weights = std::move(weights)](const qc_problem& p) {
    std::vector<InputSuperblock> input(count);
    for (int64_t row = 0; row < qc_rows(p.inputs[0]); ++row) {
      load_input_row(*p.inputs[0], row, input);
      for (int64_t c = 0; c < channels; ++c) {
        const float bias = p.bias != nullptr ? static_cast<float>(qc_load(p.bias, c)) : 0;
        qc_store_real(&p, row * qc_row_stride(p.output) + c,
                      dot_superblocks(&weights[c * count], input.data(), count) + bias);
      }
    }
  };
}

}  // namespace

Kernel q4_k_kernel() {
  return {
      .name = "builtin/avx2-q4_K",
      .flags = QC_REUSE_ACROSS_SHAPES | QC_TAKES_ROW_STRIDES,
      .isa = "avx2",
      .unavailable = missing_isa("avx2"),
      .select = [](const qc_problem& p) { return p.inputs[0]->dtype == QC_F32 ? "f32" : "q8_K"; },
      .prepare = prepare_q4_k,
      .formats = {.inputs = bits(QC_F32, QC_S8),
                  .quantizers = bits(QC_BLOCK_SYMMETRIC),
                  .encodings = "q4_K"}};
}

}  // namespace quantcheck::kernels::simd
