// The built-in SIMD kernels for 8-bit layers. The walk over the rows and the zero-point terms are
// the same on every architecture, and are in simd.cpp. An architecture's file supplies the
// microkernels that sum the raw products of one row, and the output stage.
//
// Only functions with a `target` attribute use more than the baseline instruction set, so the
// plugin loads on any CPU of its architecture.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "kernels/builtin/scalar.h"

namespace quantcheck::kernels::simd {

// Scratch buffers are this many elements longer than their contents, for whole-vector access.
inline constexpr int64_t kSlack = 32;

constexpr int64_t round_up(int64_t value, int64_t tile) { return (value + tile - 1) / tile * tile; }

// Writes sum(x * w) over the raw operands for every output channel of one row. `pixels` has one
// pointer per tap, to all the channels of a pixel.
using RowKernel = std::function<void(std::span<const uint8_t* const> pixels, int32_t* sums)>;

// Packs the weights, given as [output channel][tap][channel].
using Pack = RowKernel (*)(const Layer& layer, std::span<const int16_t> weights);

struct InstructionSet {
  std::string name;
  // The microkernels' inputs are shifted to this type, which is u8 or s8.
  qc_dtype input_type;
  qc_saturation saturation;
  // Turns each sum into its output's code, in float32 with ties to even.
  void (*requantize)(const Operands& operands, const float* multipliers, const float* float_bias,
                     int32_t* values);
  Pack gemm;
  Pack depthwise;
  Pack groupwise = nullptr;  // An instruction set may have no groupwise kernel.
};

// Returns an FC, a conv, a depthwise conv and perhaps a groupwise conv, named builtin/SET-fc and so
// on.
std::vector<Kernel> kernels_for(const InstructionSet& set);

// Returns builtin/ISA-add, builtin/ISA-pool and builtin/ISA-requantize.
std::vector<Kernel> operator_kernels_for(const std::string& isa);

// Each architecture's file defines this.
std::vector<Kernel> kernels();

// Dot-product instructions add four products into each lane.
inline constexpr int64_t kQuad = 4;

// Appends weights as [block of `lanes` channels][run of the depth][channel][`run` weights]. The
// last block and the last run are padded with zeros.
void pack_weights(std::span<const int16_t> weights, int64_t depth, int64_t lanes, int64_t run,
                  std::vector<int8_t>& packed);

// Multiplies one group's patch by weights from pack_weights(), and returns the start of the next
// group's weights.
using MultiplyPatch = const int8_t* (*)(const uint8_t* patch, int64_t depth, const int8_t* packed,
                                        int64_t channels, int32_t* sums);
// Returns a row kernel that copies each group's patch into one buffer, and then multiplies it.
RowKernel pack_gemm(const Layer& layer, std::span<const int16_t> weights, int64_t lanes,
                    MultiplyPatch multiply);

// Sums every channel's taps, with weights that are packed in blocks of 16 channels.
using MultiplyTaps = void (*)(std::span<const uint8_t* const> pixels, const int8_t* packed,
                              int64_t channels, int32_t* sums);
// Returns a depthwise row kernel whose instruction takes `kRun` taps at a time.
template <MultiplyTaps kMultiply, int64_t kRun>
RowKernel pack_depthwise(const Layer& layer, std::span<const int16_t> weights) {
  std::vector<int8_t> packed;
  pack_weights(weights, layer.taps(), 16, kRun, packed);
  return [channels = layer.groups, packed = std::move(packed)](
             std::span<const uint8_t* const> pixels, int32_t* sums) {
    kMultiply(pixels, packed.data(), channels, sums);
  };
}

}  // namespace quantcheck::kernels::simd
