#include "oracle/operators/layer/sums.h"

#include <malloc.h>

#include <algorithm>
#include <atomic>
#include <memory>

#include "oracle/operator.h"
#include "oracle/parallel.h"
#include "oracle/vectorized.h"

namespace quantcheck {
namespace {

// The unrolled patches would be `taps` times the size of the input, so they come in tiles. A tile
// stays in the cache if it can, but has enough rows to pay for Eigen's packing of the weights.
constexpr int64_t kCachedElements = 1 << 15;
constexpr int64_t kEnoughRows = 192;
constexpr int64_t kMostElements = 1 << 20;
constexpr double kMultiplyAddsPerThread = 2e7;

std::atomic<int> most_threads = 1;

bool suits_lanes(const Geometry& g) {
  if (g.groups < 2) return false;
  if (g.group_inputs == 1) return g.groups >= 4 || g.group_outputs <= 8;
  return g.group_outputs <= std::min<int64_t>(g.groups, 16);
}

// This buffer is not initialized, and is aligned so that no vector straddles two cache lines.
class Doubles {
 public:
  explicit Doubles(size_t count)
      : storage_(std::make_unique_for_overwrite<double[]>(count + kPerLine)) {
    start_ = kPerLine - reinterpret_cast<uintptr_t>(storage_.get()) / sizeof(double) % kPerLine;
  }

  double* get() const { return storage_.get() + start_; }
  double& operator[](size_t i) const { return get()[i]; }

 private:
  static constexpr size_t kPerLine = 8;

  std::unique_ptr<double[]> storage_;
  size_t start_ = 0;
};

// A long stride is an odd number of cache lines. Otherwise a block's weights would crowd into a few
// sets of the cache.
int64_t lane_stride(const Geometry& g) {
  return g.groups < 16 ? g.groups : ((g.groups + 7) / 8 | 1) * 8;
}

Doubles centered_weights(const Case& test, const Geometry& g, bool in_lanes) {
  const Tensor& weights = test.weights;
  const int64_t stride = lane_stride(g);
  Doubles centered(in_lanes ? g.group_outputs * g.depth() * stride : weights.data.size());
  if (!in_lanes) {
    const int64_t run = std::ssize(weights.data) / std::ssize(weights.zero_point);
    for (int64_t i = 0; i < std::ssize(weights.zero_point); ++i)
      center(&weights.data[i * run], weights.zero_point[i], &centered[i * run], run);
    return centered;
  }
  const int64_t depth = g.depth();
  for (int64_t group = 0, channel = 0; group < g.groups; ++group) {
    for (int64_t output = 0; output < g.group_outputs; ++output, ++channel) {
      const int32_t zero_point = weights.zero_point[test.parameter_index(channel)];
      for (int64_t k = 0; k < depth; ++k) {
        centered[(output * depth + k) * stride + group] =
            weights.data[channel * depth + k] - zero_point;
      }
    }
  }
  return centered;
}

// When the count is a constant, the compiler turns this loop into shuffles.
template <int64_t Count>
[[gnu::always_inline]] inline void deal(const int32_t* __restrict source,
                                        int32_t* __restrict target, int64_t groups,
                                        int64_t count = Count) {
  for (int64_t group = 0; group < groups; ++group) {
#pragma GCC unroll 4
    for (int64_t c = 0; c < count; ++c) target[c * groups + group] = source[group * count + c];
  }
}

QUANTCHECK_VECTORIZED void put_groups_last(const int32_t* source, int32_t* target, int64_t size,
                                           int64_t groups, int64_t count) {
  for (int64_t pixel = 0; pixel < size; pixel += groups * count) {
    if (count == 2) {
      deal<2>(source + pixel, target + pixel, groups);
    } else if (count == 4) {
      deal<4>(source + pixel, target + pixel, groups);
    } else {
      deal<0>(source + pixel, target + pixel, groups, count);
    }
  }
}

// Returns a copy of the input in which each pixel is ordered as [input][group].
std::unique_ptr<int32_t[]> with_groups_last(const Tensor& input, const Geometry& g) {
  auto result = std::make_unique_for_overwrite<int32_t[]>(input.data.size());
  put_groups_last(input.data.data(), result.get(), std::ssize(input.data), g.groups,
                  g.group_inputs);
  return result;
}

int64_t rows_per_tile(const Geometry& g, bool in_lanes) {
  // across_groups() passes over a tile's input and sums once for each block of groups, so its tiles
  // are small.
  if (in_lanes) {
    return std::max<int64_t>(2048 / std::max({g.input_channels(), g.output_channels(), g.taps()}),
                             4);
  }
  return std::clamp(kEnoughRows, kCachedElements / g.depth(),
                    std::max<int64_t>(kMostElements / g.depth(), 1));
}

}  // namespace

const std::vector<const InnerLoops*>& usable_inner_loops() {
  static const std::vector<const InnerLoops*> usable = [] {
    std::vector<const InnerLoops*> builds;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
      builds.push_back(&kAvx512Loops);
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
      builds.push_back(&kAvx2Loops);
#endif
    builds.push_back(&kBaselineLoops);
    return builds;
  }();
  return usable;
}

void keep_freed_memory() {
#ifdef M_TRIM_THRESHOLD
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 32 << 20);
#endif
}

void set_oracle_threads(int threads) { most_threads = std::max(threads, 1); }

std::vector<double> sums_of_products(const Case& test, const Tensor& input,
                                     const InnerLoops& loops) {
  const Geometry g = geometry_of(test, input);
  const int64_t rows = g.rows();
  std::vector<double> sums(rows * g.output_channels());
  if (sums.empty()) return sums;
  const bool in_lanes = suits_lanes(g);
  const auto weights = centered_weights(test, g, in_lanes);
  const auto reordered = in_lanes && g.group_inputs > 1 ? with_groups_last(input, g) : nullptr;
  const int64_t tile_rows = std::min(rows_per_tile(g, in_lanes), rows);
  const auto threads = static_cast<int64_t>(
      std::clamp<double>(g.multiply_adds() / kMultiplyAddsPerThread, 1, most_threads));

  std::atomic<int64_t> next_row = 0;
  parallel_for(threads, threads, [&](size_t, size_t) {
    Patches patches(g);
    const auto sources = std::make_unique_for_overwrite<int64_t[]>(tile_rows * g.taps());
    const Doubles unrolled(in_lanes ? 0 : tile_rows * g.depth());
    for (int64_t first = 0; (first = next_row.fetch_add(tile_rows)) < rows;) {
      const int64_t count = std::min(tile_rows, rows - first);
      for (int64_t row = 0; row < count; ++row)
        std::ranges::copy(patches.sources(first + row), &sources[row * g.taps()]);
      (in_lanes ? loops.across_groups : loops.by_group)(
          {reordered ? reordered.get() : input.data.data(), input.zero_point[0], weights.get(),
           sources.get(), count, g.taps(), g.groups, g.group_inputs, g.group_outputs,
           lane_stride(g), unrolled.get(), &sums[first * g.output_channels()]});
    }
  });
  return sums;
}

}  // namespace quantcheck
