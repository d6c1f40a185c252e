// These functions make a layer large in one respect, and keep it cheap in the others.
#include <algorithm>
#include <cmath>
#include <vector>

#include "generators/operators/layer/parts.h"
#include "generators/operators/layer/shapes.h"

namespace quantcheck {
namespace {

constexpr double kLeastBytes = 128 << 10;
constexpr double kMostBytes = 2 << 20;
// Any sum of this many products of two 9-bit numbers fits int32.
constexpr int64_t kMostDepth = 32'768;
constexpr int64_t kMostBytesInAll = 8 << 20;
constexpr int64_t kMostExtent = 16'384;
constexpr double kEffortPerByte = 150;
constexpr double kMostWorkPastLimit = 4e6;

using Footprint = int64_t (*)(const Geometry&);

int64_t bytes_of_weights(const Geometry& g) { return g.output_channels() * g.depth(); }
int64_t bytes_of_sums(const Geometry& g) { return 4 * g.rows() * g.output_channels(); }

// One operand can stay in the cache while the other streams by, until both are large.
int64_t bytes_of_both(const Geometry& g) {
  return std::llround(
      std::sqrt(static_cast<double>(image_bytes(g)) * static_cast<double>(bytes_of_weights(g))));
}

int64_t bytes_under_line(const Geometry& g) {
  if (g.op == Op::fully_connected) return g.rows() * g.group_inputs;
  int64_t bytes = g.input_channels() * g.axes[g.rank - 1].size;
  for (int i = 0; i < g.rank - 1; ++i) bytes *= std::min(g.axes[i].kernel, g.axes[i].size);
  return bytes;
}

int64_t bytes_in_all(const Geometry& g) {
  return g.batch * image_bytes(g) + bytes_of_weights(g) + bytes_of_sums(g);
}

// Estimates a large layer's cost in multiply-adds. The oracle also has to gather each patch and
// judge each output.
double effort_when_large(const Geometry& g) {
  const auto count = [](int64_t n) { return static_cast<double>(n); };
  const double gathered = count(g.rows() * g.groups) * count(g.depth());
  return gathered * count(8 + g.group_outputs) + 50 * count(bytes_in_all(g));
}

struct Extent {
  int64_t* value;
  int64_t step;  // A change by whole steps keeps the tail.
};

std::vector<Extent> extents_of(Geometry& g) {
  std::vector<Extent> extents{{&g.batch, 1}};
  const bool is_depthwise = g.groups > 1 && g.group_inputs == 1;
  if (is_depthwise) {
    extents.push_back({&g.groups, 16});
  } else {
    extents.insert(extents.end(), {{&g.group_inputs, 16}, {&g.group_outputs, 16}});
  }
  for (Axis& axis : g.used_axes()) extents.push_back({&axis.size, axis.stride});
  return extents;
}

bool grow(Random& random, Footprint footprint, int64_t bytes, Geometry& g) {
  std::vector<Extent> growing = extents_of(g);
  // Some extents keep their size. Otherwise no stem and no single column would ever be large.
  std::erase_if(growing, [&](const Extent&) { return random.chance(0.25); });
  while (footprint(g) < bytes && !growing.empty()) {
    const size_t index = random.below(growing.size());
    const auto [value, step] = growing[index];
    const int64_t before = footprint(g);
    const int64_t more = std::min(*value, *value * (bytes - before) / before + 1);
    const int64_t added = (more + step - 1) / step * step;
    *value += added;
    if (footprint(g) > before && g.depth() <= kMostDepth && *value <= kMostExtent) continue;
    *value -= added;
    growing.erase(growing.begin() + static_cast<ptrdiff_t>(index));
  }
  return footprint(g) >= bytes;
}

// Halves the extents that add work but do not add to the footprint.
void trim(Random& random, Footprint footprint, double most_effort, Geometry& g) {
  const int64_t bytes = footprint(g);
  const std::vector<Extent> extents = extents_of(g);
  for (int attempt = 0; attempt < 60 && effort_when_large(g) > most_effort; ++attempt) {
    const auto [value, step] = random.element(extents);
    const int64_t half = *value / 2;
    const int64_t removed = half < step ? half : half - half % step;
    *value -= removed;
    if (!g.is_valid() || footprint(g) < bytes) *value += removed;
  }
}

}  // namespace

std::optional<Geometry> outgrow_cache(Random& random, Geometry geometry) {
  if (geometry.batch == 0 || geometry.depth() > kMostDepth) return std::nullopt;
  const auto footprint = random.weighted<Footprint>({{3, image_bytes},
                                                     {3, bytes_under_line},
                                                     {2, bytes_of_weights},
                                                     {2, bytes_of_sums},
                                                     {5, bytes_of_both}});
  const double bytes = kLeastBytes * std::pow(kMostBytes / kLeastBytes, random.fraction());
  if (!grow(random, footprint, static_cast<int64_t>(bytes), geometry)) return std::nullopt;
  const double effort = kEffortPerByte * bytes * (footprint == bytes_of_both ? 3 : 1);
  trim(random, footprint, effort, geometry);
  if (effort_when_large(geometry) > 2 * effort || bytes_in_all(geometry) > kMostBytesInAll)
    return std::nullopt;
  fix_geometry(geometry);
  return geometry;
}

std::optional<Geometry> pass_narrow_limit(Random& random, Geometry g) {
  std::vector<int64_t*> extents{&g.batch, &g.group_inputs, &g.group_outputs};
  if (g.groups > 1) extents.push_back(&g.groups);
  for (int64_t* extent : extents) {
    if (random.chance(0.75)) *extent = std::min(*extent, random.between(2, 4));
  }
  for (Axis& axis : g.used_axes()) {
    axis.size = std::min(axis.size, size_for_output(axis, g.op, random.between(1, 3)));
    extents.push_back(&axis.size);
  }
  // Multiplying by the small extents that remain gives offsets past the limit too, such as the last
  // row's.
  for (const auto& [index, size] : draw_sizes_past_limit(random, extents.size()))
    *extents[index] = size;
  fix_geometry(g);
  const double work = g.multiply_adds() + static_cast<double>(bytes_in_all(g));
  // Most of these layers are as cheap as their sizes allow, so that more of them fit their share.
  return work <= kMostWorkPastLimit / random.pick({1, 4, 4, 4}) ? std::optional(g) : std::nullopt;
}

}  // namespace quantcheck
