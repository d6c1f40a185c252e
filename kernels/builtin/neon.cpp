// Microkernels for AArch64, on s8 x s8 products. Every CPU runs the `neon` ones, which widen each
// product to int16 and add it into int32, so nothing saturates. The `neon-dot` ones use sdot, which
// adds four products into each lane, and run where Linux reports that instruction.
#include <arm_neon.h>

#include <algorithm>
#include <cstring>

#include "kernels/builtin/simd.h"

#ifdef __clang__
#define QC_DOT __attribute__((target("dotprod")))
#else
#define QC_DOT __attribute__((target("arch=armv8.2-a+dotprod")))
#endif

namespace quantcheck::kernels::simd {
namespace {

constexpr int64_t kLanes = 4;
constexpr int64_t kVectorBytes = 16;

// Copies the four inputs at that address into every lane.
int8x16_t broadcast_quad(const uint8_t* address) {
  int32_t quad = 0;
  std::memcpy(&quad, address, sizeof quad);
  return vreinterpretq_s8_s32(vdupq_n_s32(quad));
}

int8x16_t load_inputs(const uint8_t* address) { return vreinterpretq_s8_u8(vld1q_u8(address)); }

// Each channel has two partial sums, which meet after the last quad.
const int8_t* multiply_patch(const uint8_t* patch, int64_t depth, const int8_t* packed,
                             int64_t channels, int32_t* sums) {
  for (int64_t c = 0; c < channels; c += kLanes) {
    int32x4_t low = vdupq_n_s32(0);
    int32x4_t high = low;
    for (int64_t k = 0; k < depth; k += kQuad, packed += kVectorBytes) {
      const int8x16_t inputs = broadcast_quad(patch + k);
      const int8x16_t weights = vld1q_s8(packed);
      low = vpadalq_s16(low, vmull_s8(vget_low_s8(inputs), vget_low_s8(weights)));
      high = vpadalq_s16(high, vmull_high_s8(inputs, weights));
    }
    vst1q_s32(sums + c, vpaddq_s32(low, high));
  }
  return packed;
}

QC_DOT const int8_t* multiply_patch_by_dot(const uint8_t* patch, int64_t depth,
                                           const int8_t* packed, int64_t channels, int32_t* sums) {
  for (int64_t c = 0; c < channels; c += kLanes) {
    int32x4_t block = vdupq_n_s32(0);
    for (int64_t k = 0; k < depth; k += kQuad, packed += kVectorBytes)
      block = vdotq_s32(block, broadcast_quad(patch + k), vld1q_s8(packed));
    vst1q_s32(sums + c, block);
  }
  return packed;
}

// Works on sixteen channels at a time, with one vector of weights for each tap.
void multiply_depthwise(std::span<const uint8_t* const> pixels, const int8_t* packed,
                        int64_t channels, int32_t* sums) {
  for (int64_t c = 0; c < channels; c += kVectorBytes) {
    int32x4x4_t block{};
    for (const uint8_t* pixel : pixels) {
      const int8x16_t inputs = load_inputs(pixel + c);
      const int8x16_t weights = vld1q_s8(packed);
      packed += kVectorBytes;
      const int16x8_t low = vmull_s8(vget_low_s8(inputs), vget_low_s8(weights));
      const int16x8_t high = vmull_high_s8(inputs, weights);
      block.val[0] = vaddw_s16(block.val[0], vget_low_s16(low));
      block.val[1] = vaddw_high_s16(block.val[1], low);
      block.val[2] = vaddw_s16(block.val[2], vget_low_s16(high));
      block.val[3] = vaddw_high_s16(block.val[3], high);
    }
    vst1q_s32_x4(sums + c, block);
  }
}

// Works on sixteen channels and four taps at a time. Two rounds of interleaving put each channel's
// four taps into one lane. Past the end, the last tap is read again and is multiplied by weights of
// 0.
QC_DOT void multiply_depthwise_by_dot(std::span<const uint8_t* const> pixels, const int8_t* packed,
                                      int64_t channels, int32_t* sums) {
  const size_t last = pixels.size() - 1;
  for (int64_t c = 0; c < channels; c += kVectorBytes) {
    int32x4x4_t block{};
    for (size_t tap = 0; tap <= last; tap += kQuad) {
      const int8x16x2_t first =
          vzipq_s8(load_inputs(pixels[tap] + c), load_inputs(pixels[std::min(tap + 1, last)] + c));
      const int8x16x2_t second = vzipq_s8(load_inputs(pixels[std::min(tap + 2, last)] + c),
                                          load_inputs(pixels[std::min(tap + 3, last)] + c));
      for (int half = 0; half < 2; ++half) {
        const int16x8x2_t quads = vzipq_s16(vreinterpretq_s16_s8(first.val[half]),
                                            vreinterpretq_s16_s8(second.val[half]));
        for (int i = 0; i < 2; ++i, packed += kVectorBytes) {
          int32x4_t& lanes = block.val[2 * half + i];
          lanes = vdotq_s32(lanes, vreinterpretq_s8_s16(quads.val[i]), vld1q_s8(packed));
        }
      }
    }
    vst1q_s32_x4(sums + c, block);
  }
}

// fcvtns rounds ties to even, whatever the rounding mode is.
void requantize(const Operands& operands, const float* multipliers, const float* float_bias,
                int32_t* values) {
  const int32x4_t zero_point = vdupq_n_s32(operands.output_zero);
  const int32x4_t low = vdupq_n_s32(operands.output_min);
  const int32x4_t high = vdupq_n_s32(operands.output_max);
  for (int64_t c = 0; c < operands.layer.outputs(); c += kLanes) {
    const float32x4_t biased =
        vaddq_f32(vcvtq_f32_s32(vld1q_s32(values + c)), vld1q_f32(float_bias + c));
    const int32x4_t rounded = vcvtnq_s32_f32(vmulq_f32(biased, vld1q_f32(multipliers + c)));
    vst1q_s32(values + c, vminq_s32(vmaxq_s32(vqaddq_s32(rounded, zero_point), low), high));
  }
}

template <MultiplyPatch kMultiply>
RowKernel pack_neon_gemm(const Layer& layer, std::span<const int16_t> weights) {
  return pack_gemm(layer, weights, kLanes, kMultiply);
}

}  // namespace

std::vector<Kernel> kernels() {
  std::vector<Kernel> all =
      kernels_for({"neon", QC_S8, QC_SATURATES_NEVER, requantize, pack_neon_gemm<multiply_patch>,
                   pack_depthwise<multiply_depthwise, 1>});
  for (Kernel& kernel : kernels_for({"neon-dot", QC_S8, QC_SATURATES_NEVER, requantize,
                                     pack_neon_gemm<multiply_patch_by_dot>,
                                     pack_depthwise<multiply_depthwise_by_dot, kQuad>}))
    all.push_back(std::move(kernel));
  std::ranges::move(operator_kernels_for("neon"), std::back_inserter(all));
  return all;
}

}  // namespace quantcheck::kernels::simd
