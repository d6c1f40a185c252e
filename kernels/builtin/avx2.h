// Kernels on vpmaddubsw. Only functions marked QC_AVX2 use AVX2, so the plugin loads on any x86
// CPU.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "kernels/adapter.h"
#include "kernels/layer.h"

#define QC_AVX2 __attribute__((target("avx2")))

namespace quantcheck::kernels::avx2 {

// Scratch buffers are this many elements longer than their contents, for whole-vector access.
inline constexpr int64_t kSlack = 32;

constexpr int64_t round_up(int64_t value, int64_t tile) { return (value + tile - 1) / tile * tile; }

// Writes sum(x * w) over the raw operands for every output channel of one row. `pixels` has one
// pointer per tap, to all the channels of a u8 pixel.
using RowKernel = std::function<void(std::span<const uint8_t* const> pixels, int32_t* sums)>;

// Each packs the weights, given as [output channel][tap][channel].
RowKernel pack_gemm(const Layer& layer, std::span<const int16_t> weights);
RowKernel pack_depthwise(const Layer& layer, std::span<const int16_t> weights);
RowKernel pack_groupwise(const Layer& layer, std::span<const int16_t> weights);

std::vector<Kernel> kernels();
// An FC of 4-bit weights in blocks, by floats that it quantizes to 8 bits in the same blocks.
Kernel blockwise_kernel();

}  // namespace quantcheck::kernels::avx2
