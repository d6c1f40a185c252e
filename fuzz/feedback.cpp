#include "fuzz/feedback.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "corpus/store.h"
#include "oracle/conditions/traits.h"
#include "oracle/layout.h"
#include "oracle/operators/layer/saturation.h"

namespace quantcheck {
namespace {

// The first counters are the kernel's edges, and the rest are hashed facts.
constexpr size_t kEdgeCounters = FEEDBACK_COUNTERS / 2;
constexpr int kSampledPatches = 4;
constexpr size_t kSampledOutputs = 256;

enum Fact : uint8_t {
  kComparison,
  kAspects,
  kTail,
  kSize,
  kBorder,
  kSaturation,
  kTies,
  kClamps,
  kError,
  kMultiplier,
  kAccumulator,
  kConcat,
  kFormat
};

int64_t magnitude(double value) { return value < 1 ? 0 : std::ilogb(value) + 1; }
int64_t order(int64_t a, int64_t b) { return a < b ? 0 : (a == b ? 1 : 2); }

// libFuzzer's own classes of a counter: 1, 2, 3, 4, 8, 16, 32 and 128 hits or more.
uint8_t size_class(uint32_t hits) {
  if (hits < 4) return 1 << (hits - 1);
  return hits >= 128 ? 128 : 1 << std::min<int>(std::bit_width(hits), 6);
}

}  // namespace

void Feedback::count(size_t index, uint32_t hits) {
  if (hits == 0) return;
  counters_[index] = static_cast<uint8_t>(hits);
  news_.counted.push_back(static_cast<uint32_t>(index));
  news_.any |= (sizes_seen_[index] & size_class(hits)) == 0;
  news_.edge |= index < kEdgeCounters && sizes_seen_[index] == 0;
  sizes_seen_[index] |= size_class(hits);
}

void Feedback::mark(std::initializer_list<int64_t> fact) {
  uint64_t hash = context_;
  for (const int64_t part : fact) hash = (std::rotl(hash, 23) ^ part) * 0x9E3779B97F4A7C15;
  count(kEdgeCounters + (hash >> 32) % (FEEDBACK_COUNTERS - kEdgeCounters), 1);
}

void Feedback::record_shape(const Geometry& g) {
  const int64_t width = g.rank == 0 ? 1 : g.output_size(g.rank - 1);
  int64_t which = 0;
  for (const int64_t extent :
       {g.group_outputs, g.group_inputs, g.groups, g.depth(), g.rows(), width}) {
    mark({kTail, ++which, extent % 16, extent > 16});
    mark({kSize, which, magnitude(extent)});
  }
  mark({kSize, g.rank, std::min<int64_t>(g.batch, 3)});
  if (g.op == Op::fully_connected) return;
  for (int i = 0; i < g.rank; ++i) {
    const Axis& a = g.axes[i];
    const int64_t from_last = g.rank - i;
    mark({kBorder, from_last, 0, std::min<int64_t>(a.kernel, 9), std::min<int64_t>(a.stride, 3)});
    mark({kBorder, from_last, 1, order(a.pad_begin, a.kernel_span() / 2),
          order(a.pad_end, a.pad_begin), a.pad_begin >= a.kernel_span(),
          a.pad_end >= a.kernel_span()});
    mark({kBorder, from_last, 2, order(a.size, a.kernel_span()), order(a.stride, a.kernel),
          a.dilation > 1, a.output_padding > 0});
  }
}

void Feedback::record_concat(const Case& test) {
  const Shape& shape = test.input().shape;
  mark({kConcat, 0, std::ssize(shape), test.axis, magnitude(test.inputs.size())});
  for (const Tensor& input : test.inputs) {
    const int64_t run = element_count(Shape(input.shape.begin() + test.axis, input.shape.end()));
    const bool is_copy =
        input.scale[0] == test.output.scale && input.zero_point[0] == test.output.zero_point;
    mark({kConcat, 1, run % 16, magnitude(run) / 2, is_copy});
    mark({kConcat, 2, static_cast<int64_t>(input.dtype), is_contiguous(input),
          input.scale[0] == test.output.scale, input.zero_point[0] == test.output.zero_point});
  }
}

// How near the largest and the least sum of a pair come to the ends of int16, from either side.
void Feedback::record_saturation(const Case& test) {
  const int32_t shift = weight_shift(test.weights.dtype);
  const int64_t outputs = test.output_channels() / test.groups;
  int32_t high = 0;
  int32_t low = 0;
  int patches = 0;
  visit_unsigned_patches(test, [&](int64_t group, std::span<const int16_t> patch) {
    const int32_t* weights = &test.weights.data[group * outputs * patch.size()];
    for (size_t k = 1; k < patch.size(); ++k) {
      const int32_t sum = patch[k - 1] * (weights[k - 1] + shift) + patch[k] * (weights[k] + shift);
      high = std::max(high, sum);
      low = std::min(low, sum);
    }
    return ++patches < kSampledPatches;
  });
  mark({kSaturation, 0, high > INT16_MAX, magnitude(std::abs(high - INT16_MAX)) / 2});
  mark({kSaturation, 1, low < INT16_MIN, magnitude(std::abs(low - INT16_MIN)) / 2});
}

void Feedback::record_outputs(const Trial& trial, const Verdict& verdict) {
  const Reference& reference = trial.references().back();
  const Output& output = trial.test().output;
  if (reference.size() == 0) return;
  bool tie[2] = {};
  double past[2] = {};
  double accumulator = 0;
  for (size_t i = 0; i < reference.size(); i += (reference.size() / kSampledOutputs) | 1) {
    const double steps = reference.in_steps(i, output);
    const double stored = steps + output.zero_point;
    accumulator = std::max(accumulator, std::abs(reference.accumulator(i)));
    past[0] = std::max(past[0], output.lower_clamp() - stored);
    past[1] = std::max(past[1], stored - output.upper_clamp());
    tie[steps > 0 ? 1 : 0] |= steps - std::floor(steps) == 0.5 && stored > output.lower_clamp() &&
                              stored < output.upper_clamp();
  }
  mark({kAccumulator, magnitude(accumulator)});
  if (!is_8_bit(output.dtype)) return;
  mark({kTies, tie[0], tie[1], output.zero_point % 2});
  for (const int side : {0, 1}) mark({kClamps, side, (magnitude(past[side]) + 2) / 3});
  mark({kMultiplier, std::ilogb(reference.scalings[0].unit / reference.step(0, output)) / 2});
  // Fine steps above one half, where an error begins to be suspect.
  const double error = verdict.largest_error;
  mark({kError, error > 0.5,
        error > 0.5 ? std::ilogb(error - 0.5) : static_cast<int64_t>(error * 8)});
}

Feedback::News Feedback::record(const Trial& trial, const Verdict& verdict, const Trace& trace,
                                const std::string& paths, uint32_t kernel_salt) {
  news_ = {};
  for (const wire_edge& edge : trace.edges) count(edge.index % kEdgeCounters, edge.hits);
  context_ = kernel_salt;
  for (const wire_comparison& c : trace.comparisons) {
    const double distance = std::abs(static_cast<double>(c.seen) - static_cast<double>(c.wanted));
    if (c.is_constant != 0) mark({kComparison, c.site, magnitude(distance)});
  }
  const Case& test = trial.test();
  context_ = (uint64_t{fingerprint(paths)} << 32 | kernel_salt) + static_cast<int>(test.op);
  // Pairs of features: most faults need two things at once.
  for (uint64_t firsts = traits_of(trial.subject()).to_ullong(); firsts != 0;
       firsts &= firsts - 1) {
    for (uint64_t seconds = firsts; seconds != 0; seconds &= seconds - 1)
      mark({kAspects, std::countr_zero(firsts), std::countr_zero(seconds)});
  }
  if (test.is_concat()) {
    record_concat(test);
  } else {
    record_shape(geometry_of(test));
    if (is_8_bit(test.input().dtype) && is_8_bit(test.weights.dtype)) record_saturation(test);
    const Tensor& w = test.weights;
    if (!is_static_8_bit(test)) {
      mark({kFormat, 0, static_cast<int64_t>(test.input().dtype), static_cast<int64_t>(w.dtype),
            static_cast<int64_t>(test.quantizer)});
      mark({kFormat, 1, magnitude(static_cast<double>(w.block)),
            std::min<int64_t>(w.blocks_per_channel(), 9)});
    }
  }
  record_outputs(trial, verdict);
  return news_;
}

}  // namespace quantcheck
