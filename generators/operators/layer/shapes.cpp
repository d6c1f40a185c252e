#include "generators/operators/layer/shapes.h"

#include <algorithm>
#include <vector>

namespace quantcheck {
namespace {

int64_t draw_channels(Random& random) {
  if (random.chance(0.12)) return 1;
  return random.chance(0.55) ? random.between(2, 9) : draw_edge_extent(random, 32);
}

int64_t draw_batch(Random& random, Op op) {
  if (op == Op::fully_connected && random.chance(0.5)) return draw_channels(random);
  return random.weighted<int64_t>({{2, 0}, {50, 1}, {28, 2}, {12, 3}, {4, 4}, {4, 5}});
}

void draw_grouping(Random& random, Geometry& geometry) {
  enum class Kind : uint8_t { dense, depthwise, multiplied, grouped };
  const Kind kind = geometry.op == Op::fully_connected
                        ? Kind::dense
                        : random.weighted<Kind>({{44, Kind::dense},
                                                 {20, Kind::depthwise},
                                                 {12, Kind::multiplied},
                                                 {24, Kind::grouped}});
  geometry.groups = kind == Kind::dense ? 1 : draw_channels(random);
  geometry.group_inputs = geometry.group_outputs = 1;
  if (kind == Kind::depthwise) return;
  if (kind == Kind::multiplied) {
    geometry.group_outputs = random.pick<int64_t>({2, 2, 2, 3, 4, 5, 8});
    return;
  }
  if (kind == Kind::grouped) geometry.groups = random.pick<int64_t>({2, 2, 2, 3, 3, 4, 5, 6, 8, 9});
  geometry.group_inputs = draw_channels(random);
  geometry.group_outputs = random.chance(0.15) ? geometry.group_inputs : draw_channels(random);
}

enum class Padding : uint8_t { none, half, even, uneven, beyond_kernel };

struct Switches {
  bool pointwise;
  bool strided;
  bool dilated;
  bool tiny_image;
  Padding padding;
};

void draw_padding(Random& random, Padding padding, Axis& axis) {
  if (padding == Padding::none) return;
  const int64_t span = axis.kernel_span();
  if (padding == Padding::half) {
    axis.pad_begin = (span - 1) / 2;
    axis.pad_end = span / 2;
    return;
  }
  const int64_t most =
      padding == Padding::beyond_kernel ? span + 3 : std::max<int64_t>(span - 1, 1);
  axis.pad_begin = random.between(0, most);
  axis.pad_end = padding == Padding::even ? axis.pad_begin : random.between(0, most);
}

Axis draw_axis(Random& random, Op op, const Switches& on) {
  Axis axis;
  if (op == Op::fully_connected) {
    axis.size = random.between(1, 4);
    return axis;
  }
  if (!on.pointwise) {
    axis.kernel =
        random.weighted<int64_t>({{17, 1}, {20, 2}, {38, 3}, {8, 4}, {11, 5}, {2, 6}, {4, 7}});
  }
  if (on.strided)
    axis.stride = random.weighted<int64_t>({{22, 1}, {50, 2}, {18, 3}, {7, 4}, {3, 5}});
  if (on.dilated) axis.dilation = random.weighted<int64_t>({{25, 1}, {50, 2}, {18, 3}, {7, 4}});
  draw_padding(random, on.padding, axis);
  if (op == Op::conv_transpose) {
    if (random.chance(0.45)) axis.output_padding = random.between(0, axis.stride - 1);
    axis.size = random.between(1, on.tiny_image ? 2 : 5);
  } else if (on.tiny_image) {
    axis.size = random.between(1, 2);
  } else {
    axis.size = size_for_output(axis, op, random.between(1, random.chance(0.3) ? 9 : 5));
    axis.size += random.between(0, axis.stride - 1);
  }
  return axis;
}

void draw_axes(Random& random, Geometry& geometry) {
  const Switches on{random.chance(0.12), random.chance(geometry.op == Op::conv ? 0.42 : 0.7),
                    random.chance(0.27), random.chance(0.13),
                    random.weighted<Padding>({{32, Padding::none},
                                              {20, Padding::half},
                                              {14, Padding::even},
                                              {25, Padding::uneven},
                                              {9, Padding::beyond_kernel}})};
  const bool same_window = random.chance(0.33);
  for (int i = 0; i < geometry.rank; ++i) {
    Axis axis = draw_axis(random, geometry.op, on);
    if (same_window && i > 0) {
      const int64_t size = random.chance(0.3) ? geometry.axes[0].size : axis.size;
      axis = geometry.axes[0];
      axis.size = size;
    }
    geometry.axes[i] = axis;
  }
}

void enlarge_one_dimension(Random& random, Geometry& g) {
  const bool depthwise = g.groups > 1 && g.group_inputs == 1;
  Axis& axis = g.axes[g.rank == 0 ? 0 : random.below(g.rank)];
  const int64_t choice = random.between(0, 9);
  if (choice < 4) {
    (depthwise ? g.groups : g.group_inputs) = draw_edge_extent(random, depthwise ? 512 : 4096);
  } else if (choice < 6) {
    (depthwise ? g.groups : g.group_outputs) = draw_edge_extent(random, 1024);
  } else if (choice == 6 || g.op == Op::fully_connected) {
    g.batch = draw_edge_extent(random, g.op == Op::fully_connected ? 1024 : 64);
  } else if (choice < 9) {
    axis.size = size_for_output(axis, g.op, draw_edge_extent(random, 1024));
  } else if (random.chance(0.5)) {
    axis.kernel = random.between(6, 33);
  } else {
    for (Axis& each : g.used_axes()) each.kernel = random.between(5, 13);
  }
}

// Below this effort, limit_work() would rather exceed its bound than spoil the case.
constexpr double kMostEffortToSpare = 6e5;
constexpr int kTiers = 3;

// About halves an extent, but keeps its remainder by 8, which decides most paths and tails.
int64_t halved(int64_t extent) {
  return extent < 16 ? (extent + 1) / 2 : extent / 16 * 8 + extent % 8;
}

}  // namespace

int64_t size_for_output(const Axis& axis, Op op, int64_t output) {
  const int64_t pads = axis.pad_begin + axis.pad_end;
  if (op != Op::conv_transpose) {
    return std::max<int64_t>((output - 1) * axis.stride + axis.kernel_span() - pads, 1);
  }
  const int64_t missing = output + pads - axis.kernel_span() - axis.output_padding;
  return std::max<int64_t>((missing + axis.stride - 1) / axis.stride, 0) + 1;
}

void fix_geometry(Geometry& geometry) {
  const bool is_fc = geometry.op == Op::fully_connected;
  if (is_fc) geometry.groups = 1;
  if (!is_fc || geometry.rank != 0 || geometry.batch != 1) geometry.vector_input = false;
  for (int i = 0; i < kMaxSpatialRank; ++i) {
    Axis& axis = geometry.axes[i];
    if (i >= geometry.rank || is_fc) axis = {{}, i < geometry.rank ? axis.size : 1, 1};
    const int64_t limit = geometry.op == Op::conv_transpose ? axis.stride - 1 : 0;
    axis.output_padding = std::min(axis.output_padding, limit);
    axis.size = std::max(axis.size, size_for_output(axis, geometry.op, 1));
  }
}

double effort(const Geometry& g) {
  // Drawing, sending and judging one value costs about as much as this many multiply-adds.
  constexpr double kPerValue = 8;
  const int64_t batch = std::max<int64_t>(g.batch, 1);
  const int64_t outputs = batch * g.output_pixels() * g.output_channels();
  // An input is drawn and sent but not judged, so it costs half as much.
  const int64_t values =
      outputs + batch * g.input_pixels() * g.input_channels() / 2 + g.output_channels() * g.depth();
  return static_cast<double>(outputs) * static_cast<double>(g.depth()) +
         kPerValue * static_cast<double>(values);
}

void limit_work(Random& random, Geometry& g) {
  const double bound = draw_work_bound(random);
  double now = effort(g);
  if (now <= bound) return;
  std::array<int64_t*, 4 + kMaxSpatialRank> dimensions{
      &g.batch,        &g.groups,       &g.group_inputs, &g.group_outputs,
      &g.axes[0].size, &g.axes[1].size, &g.axes[2].size};
  const int64_t* largest = *std::ranges::max_element(dimensions, {}, [](auto* d) { return *d; });
  // A dimension is halved only when no dimension of a lower tier is left.
  const auto tier_of = [&](const int64_t* dimension) {
    const bool is_cheap = now < kMostEffortToSpare * random.size;
    // The largest dimension is the point of the case.
    if (dimension == largest) return is_cheap ? kTiers : 2;
    // A large kernel tests little if it mostly hangs over the image.
    for (const Axis& axis : g.axes) {
      if (dimension == &axis.size) return is_cheap && axis.size <= axis.kernel ? 2 : 0;
    }
    return *dimension <= (dimension == &g.batch ? 2 : 16) ? 1 : 0;
  };
  for (int tier = 0; tier < kTiers && now > bound; ++tier) {
    for (size_t left = dimensions.size(); left > 0 && now > bound;) {
      int64_t*& dimension = dimensions[random.below(left)];
      const int64_t before = *dimension;
      if (before > 1 && tier_of(dimension) <= tier) {
        const bool is_channels = dimension == &g.group_inputs || dimension == &g.group_outputs;
        if (is_channels && g.group_inputs == g.group_outputs)
          g.group_inputs = g.group_outputs = halved(before);
        *dimension = halved(before);
        fix_geometry(g);
        now = effort(g);
      }
      if (*dimension == before) std::swap(dimension, dimensions[--left]);
    }
  }
  // Any cost that remains comes from the windows, which changes of rank and of kernel can pile up.
  for (int attempt = 0; attempt < 100 && g.rank > 0 && effort(g) > 4e6; ++attempt) {
    Axis& axis = g.axes[random.below(g.rank)];
    for (int64_t* part : {&axis.size, &axis.kernel, &axis.dilation, &axis.stride})
      *part = (*part + 1) / 2;
    axis.pad_begin /= 2;
    axis.pad_end /= 2;
    fix_geometry(g);
  }
}

Geometry draw_geometry(Random& random, Op op, int rank) {
  Geometry geometry{.op = op, .rank = rank};
  geometry.batch = draw_batch(random, op);
  geometry.vector_input = random.chance(0.15);
  draw_grouping(random, geometry);
  draw_axes(random, geometry);
  if (random.chance(op == Op::fully_connected ? 0.55 : 0.35)) {
    enlarge_one_dimension(random, geometry);
    if (random.chance(0.1)) enlarge_one_dimension(random, geometry);
  }
  fix_geometry(geometry);
  return geometry;
}

void blend_geometry(Random& random, const Geometry& donor, double share, Geometry& g) {
  for (const auto member :
       {&Geometry::batch, &Geometry::groups, &Geometry::group_inputs, &Geometry::group_outputs}) {
    if (random.chance(share)) g.*member = donor.*member;
  }
  const auto take = [&](auto... parts) {
    if (!random.chance(share)) return;
    for (int i = 0; i < g.rank; ++i) ((g.axes[i].*parts = donor.axes[i].*parts), ...);
  };
  take(&Axis::size);
  take(&Axis::kernel);
  take(&Axis::stride);
  take(&Axis::dilation);
  take(&Axis::pad_begin, &Axis::pad_end);
  take(&Axis::output_padding);
  fix_geometry(g);
}

void change_one_size(Random& random, Geometry& g) {
  std::array<int64_t*, 4 + 6 * kMaxSpatialRank> sizes{&g.batch, &g.group_inputs, &g.group_outputs};
  size_t count = 3;
  for (Axis& axis : g.used_axes()) sizes[count++] = &axis.size;
  if (g.op != Op::fully_connected) sizes[count++] = &g.groups;
  const size_t extents = count;
  for (Axis& axis : g.used_axes().first(g.op == Op::fully_connected ? 0 : g.rank)) {
    for (int64_t* part :
         {&axis.kernel, &axis.stride, &axis.dilation, &axis.pad_begin, &axis.pad_end})
      sizes[count++] = part;
  }
  const size_t chosen = random.below(random.chance(0.4) ? extents : count);
  const bool is_extent = chosen < extents;
  const auto is_pad = [&](const Axis& a) {
    return sizes[chosen] == &a.pad_begin || sizes[chosen] == &a.pad_end;
  };
  const int64_t least = std::ranges::any_of(g.axes, is_pad) ? 0 : 1;
  int64_t value =
      random.between(least, is_extent ? random.pick({2, 8, 8, 16}) : random.pick({2, 4, 4, 8}));
  const int64_t other = *sizes[random.below(count)];
  const double choice = random.fraction();
  if (choice < 0.1) {
    value = *sizes[chosen] + random.pick({-2, -1, 1, 2});
  } else if (choice < 0.25 && (is_extent || other <= 8)) {
    value = other * (is_extent ? random.between(1, 3) : 1) + random.between(0, 1);
  } else if (choice < 0.38 && is_extent) {
    value = draw_edge_extent(random, 128);
  }
  *sizes[chosen] = std::max(value, least);
  fix_geometry(g);
}

void mutate_geometry(Random& random, Geometry& g) {
  const Geometry donor = random.chance(0.6) ? draw_geometry(random, g.op, g.rank)
                                            : draw_network_layer(random, g.op, g.rank);
  const bool every_axis = random.chance(0.4);
  const size_t chosen = g.rank == 0 ? 0 : random.below(g.rank);
  const auto on_axes = [&](const auto& change) {
    for (size_t i = 0; i < g.used_axes().size(); ++i) {
      if (every_axis || i == chosen) change(g.axes[i], donor.axes[chosen]);
    }
  };
  const auto nudged = [&](int64_t value, int64_t least) {
    return std::max(least, value + random.pick<int64_t>({-1, 1}));
  };
  const auto channels = [&](int64_t value) {
    if (random.chance(0.3)) return nudged(value, 1);
    if (random.chance(0.4)) {
      const auto lanes = random.pick<int64_t>({4, 8, 8, 16});
      return lanes * random.between(1, 6);
    }
    return random.chance(0.15) ? draw_edge_extent(random, 1024) : draw_channels(random);
  };
  switch (const int64_t choice = random.between(0, g.op == Op::fully_connected ? 4 : 13)) {
    case 0:
      g.batch = donor.batch;
      break;
    case 1:
      g.group_inputs = channels(g.group_inputs);
      break;
    case 2:
      g.group_outputs = channels(g.group_outputs);
      break;
    case 3:
      g.group_inputs = g.group_outputs = channels(g.group_inputs);
      break;
    case 4:
    case 5:
      for (int i = 0; i < g.rank; ++i) g.axes[i].size = donor.axes[i].size;
      break;
    case 6:
      on_axes(
          [&](Axis& a, const Axis&) { a.size = random.between(1, random.chance(0.5) ? 3 : 18); });
      break;
    case 7:
    case 8:
      g.groups = random.chance(0.45) ? 8 * random.between(1, 4) : channels(g.groups);
      break;
    case 9:
      on_axes([&](Axis& a, const Axis& from) {
        const bool half = a.pad_begin > 0 && a.pad_begin == (a.kernel_span() - 1) / 2;
        a.kernel = from.kernel;
        if (half && (every_axis || random.chance(0.7))) draw_padding(random, Padding::half, a);
      });
      break;
    case 10:
    case 11: {
      const auto part = choice == 10 ? &Window::stride : &Window::dilation;
      const int64_t value = nudged(g.axes[chosen].*part, 1);
      on_axes([&](Axis& a, const Axis&) { a.*part = value; });
      break;
    }
    case 12: {
      const auto pad = random.pick({&Window::pad_begin, &Window::pad_end, &Window::output_padding});
      on_axes([&](Axis& a, const Axis&) { a.*pad = nudged(a.*pad, 0); });
      break;
    }
    default:
      on_axes([](Axis& a, const Axis& from) { a = from; });
  }
  fix_geometry(g);
}

}  // namespace quantcheck
