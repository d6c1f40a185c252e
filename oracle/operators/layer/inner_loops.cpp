// Each build renames the namespace Eigen: the linker would otherwise merge instantiations that were
// compiled for different CPUs.
#include "oracle/operators/layer/inner_loops.h"

#include <Eigen/Core>
#include <cstring>

namespace quantcheck {
namespace {

template <class Number>
using MatrixOf = Eigen::Matrix<Number, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Matrix = MatrixOf<double>;

constexpr int64_t kCachedDepth = 640;
constexpr int kLanes = Eigen::internal::packet_traits<double>::size;

template <class Number>
void multiply(const Number* left, const Number* right, Number* result, int64_t rows, int64_t depth,
              int64_t outputs) {
  Eigen::Map<MatrixOf<Number>>(result, rows, outputs).noalias() =
      Eigen::Map<const MatrixOf<Number>>(left, rows, depth) *
      Eigen::Map<const MatrixOf<Number>>(right, outputs, depth).transpose();
}

// Copies some taps of one group into `tile.patches`, for every row.
void gather(const Tile& tile, int64_t group, int64_t first_tap, int64_t taps) {
  const int64_t count = tile.group_inputs;
  const int32_t zero_point = tile.zero_point;
  double* patch = tile.patches;
  for (int64_t row = 0; row < tile.rows; ++row) {
    for (int64_t i = row * tile.taps + first_tap, end = i + taps; i < end;) {
      // With only one group, neighbouring pixels are one run in memory. Neighbouring taps in the
      // padding are one run too.
      const int64_t pixel = tile.sources[i++];
      int64_t length = count;
      if (pixel < 0) {
        for (; i < end && tile.sources[i] < 0; ++i) length += count;
        for (int64_t c = 0; c < length; ++c) patch[c] = 0;
      } else {
        for (; tile.groups == 1 && i < end && tile.sources[i] == tile.sources[i - 1] + 1; ++i)
          length += count;
        const int32_t* values = tile.input + (pixel * tile.groups + group) * count;
        for (int64_t c = 0; c < length; ++c) patch[c] = values[c] - zero_point;
      }
      patch += length;
    }
  }
}

// A deep patch is multiplied a few taps at a time, so that the tile stays in the cache.
void by_group(const Tile& tile) {
  using Strided = Eigen::OuterStride<>;
  const int64_t count = tile.group_inputs;
  const int64_t depth = tile.taps * count;
  const int64_t outputs = tile.group_outputs;
  const int64_t step = count < kCachedDepth ? kCachedDepth / count : 1;
  for (int64_t group = 0; group < tile.groups; ++group) {
    Eigen::Map<Matrix, 0, Strided> sums(tile.sums + group * outputs, tile.rows, outputs,
                                        {tile.groups * outputs});
    for (int64_t tap = 0; tap < tile.taps; tap += step) {
      const int64_t taps = tap + step < tile.taps ? step : tile.taps - tap;
      gather(tile, group, tap, taps);
      const double* weights = tile.weights + group * outputs * depth + tap * count;
      sums.noalias() +=
          Eigen::Map<const Matrix>(tile.patches, tile.rows, taps * count) *
          Eigen::Map<const Matrix, 0, Strided>(weights, outputs, taps * count, {depth}).transpose();
    }
  }
}

template <class Element, int Count>
struct Lanes {
  using Vector [[gnu::vector_size(Count * sizeof(Element))]] = Element;

  static Vector load(const Element* source) {
    Vector vector;
    std::memcpy(&vector, source, sizeof vector);
    return vector;
  }
};

template <int Count>
typename Lanes<double, Count>::Vector widen(typename Lanes<int32_t, Count>::Vector values) {
  // GCC 12 converts a vector in two halves unless it is given the instruction.
#ifdef __AVX512F__
  if constexpr (Count == 8) return _mm512_cvtepi32_pd(reinterpret_cast<__m256i>(values));
#endif
#ifdef __AVX__
  if constexpr (Count == 4) return _mm256_cvtepi32_pd(reinterpret_cast<__m128i>(values));
#endif
  return __builtin_convertvector(values, typename Lanes<double, Count>::Vector);
}

// Computes the sums of `Outputs` channels in each of `Width` x `Vectors` groups, for every row.
template <int Width, int Vectors, int Outputs>
void sum_block(const Tile tile, int64_t first_group, int64_t first_output) {
  using Doubles = Lanes<double, Width>;
  using Integers = Lanes<int32_t, Width>;
  const int64_t channels = tile.groups * tile.group_inputs;
  const int64_t per_tap = tile.group_inputs * tile.lane_stride;
  const int64_t per_output = tile.taps * per_tap;
  const int64_t* source = tile.sources;
  for (int64_t row = 0; row < tile.rows; ++row) {
    typename Doubles::Vector sums[Vectors][Outputs] = {};
    const double* weights = tile.weights + first_output * per_output + first_group;
    for (const int64_t* last = source + tile.taps; source < last; ++source) {
      const double* next_tap = weights + per_tap;
      const int32_t* input = tile.input + first_group + (*source < 0 ? 0 : *source * channels);
      if (*source < 0) weights = next_tap;
      for (; weights != next_tap; weights += tile.lane_stride, input += tile.groups) {
#pragma GCC unroll 4
        for (int v = 0; v < Vectors; ++v) {
          const auto x = widen<Width>(Integers::load(input + v * Width) - tile.zero_point);
#pragma GCC unroll 4
          for (int o = 0; o < Outputs; ++o)
            sums[v][o] += x * Doubles::load(weights + o * per_output + v * Width);
        }
      }
    }
    double* result =
        tile.sums + (row * tile.groups + first_group) * tile.group_outputs + first_output;
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v, result += Width * tile.group_outputs) {
      if (Outputs == 1 && tile.group_outputs == 1) {
        std::memcpy(result, &sums[v][0], sizeof sums[v][0]);
        continue;
      }
      double by_output[Outputs][Width];
#pragma GCC unroll 4
      for (int o = 0; o < Outputs; ++o) std::memcpy(by_output[o], &sums[v][o], sizeof by_output[o]);
      for (int lane = 0; lane < Width; ++lane) {
#pragma GCC unroll 4
        for (int o = 0; o < Outputs; ++o)
          result[lane * tile.group_outputs + o] = by_output[o][lane];
      }
    }
  }
}

// A last block that does not fit steps back and overlaps the one before it.
template <int Width, int Outputs>
void sum_blocks(const Tile& tile) {
  if constexpr (Width > 2) {
    if (tile.groups < Width) return sum_blocks<Width / 2, Outputs>(tile);
  }
  if constexpr (Outputs > 1) {
    if (tile.group_outputs < Outputs) return sum_blocks<Width, Outputs / 2>(tile);
  }
  // This keeps enough sums going to hide the latency of an addition, and to spread the cost of
  // finding each tap's address.
  constexpr int kVectors = Width < kLanes ? 1 : (Outputs == 4 ? 2 : 4);
  for (int64_t o = 0; o < tile.group_outputs; o += Outputs) {
    const int64_t output = o + Outputs > tile.group_outputs ? tile.group_outputs - Outputs : o;
    int64_t g = 0;
    for (; g + Width * kVectors <= tile.groups; g += Width * kVectors)
      sum_block<Width, kVectors, Outputs>(tile, g, output);
    for (; g < tile.groups; g += Width)
      sum_block<Width, 1, Outputs>(tile, g + Width > tile.groups ? tile.groups - Width : g, output);
  }
}

}  // namespace

const InnerLoops QUANTCHECK_LOOPS{QUANTCHECK_ISA, multiply<double>, multiply<float>, by_group,
                                  sum_blocks<(kLanes < 2 ? 2 : kLanes), 4>};

}  // namespace quantcheck
