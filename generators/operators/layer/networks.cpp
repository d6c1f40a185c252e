// This file draws the layers that real networks use, which are the ones that fast paths are written
// for.
#include <algorithm>

#include "generators/operators/layer/shapes.h"
#include "oracle/operators/form.h"

namespace quantcheck {
namespace {

int64_t draw_width(Random& random) {
  return random.pick<int64_t>({8, 8, 8, 16, 16, 16, 24, 32, 32, 40, 48, 64, 64, 96, 128, 144, 256});
}

void set_window(Geometry& geometry, int64_t kernel, int64_t stride) {
  for (Axis& axis : geometry.used_axes()) {
    axis.kernel = kernel;
    axis.stride = stride;
  }
}

void draw_stem_window(Random& random, Geometry& g) {
  const auto [size, step] = random.pick<std::pair<int64_t, int64_t>>(
      {{3, 2}, {3, 2}, {3, 1}, {5, 1}, {5, 2}, {7, 2}, {7, 2}, {4, 4}, {11, 4}});
  set_window(g, size, step);
}

void draw_conv_family(Random& random, Geometry& g) {
  const int64_t stride = random.pick<int64_t>({1, 1, 2});
  const int64_t kernel = random.weighted<int64_t>({{55, 3}, {24, 5}, {16, 7}, {3, 9}, {2, 2}});
  const int64_t family = random.between(0, 19);
  if (family < 2) {  // This is an RGB or grey stem, or a patch embedding.
    g.group_inputs = random.pick<int64_t>({3, 3, 3, 1, 4});
    draw_stem_window(random, g);
  } else if (family < 5) {
    set_window(g, 1, stride);
  } else if (family < 9) {
    set_window(g, kernel, stride);
  } else if (family < 15) {  // This is a depthwise conv.
    g.groups = g.group_inputs;
    g.group_inputs = 1;
    g.group_outputs = random.chance(0.2) ? 2 : 1;
    set_window(g, kernel, stride);
  } else if (family < 19) {  // ResNeXt and ShuffleNet have such groups.
    g.groups = random.pick<int64_t>({2, 2, 3, 4, 4, 6, 8, 8, 16, 32});
    g.group_inputs = g.group_outputs = random.pick<int64_t>({2, 4, 4, 8, 16});
    set_window(g, random.chance(0.85) ? 3 : 1, stride);
  } else {  // Inception has 1x7 and 7x1 kernels.
    g.axes[random.below(g.rank)].kernel = kernel;
  }
  // Video networks keep the time axis short and unstrided.
  if (g.rank == 3 && random.chance(0.5)) {
    g.axes[0].kernel = std::min<int64_t>(g.axes[0].kernel, random.pick<int64_t>({1, 3, 3}));
    g.axes[0].stride = 1;
  }
}

void pad_conv(Random& random, Geometry& g) {
  const int64_t dilation = random.chance(0.1) ? random.pick<int64_t>({2, 2, 4, 6}) : 1;
  const int64_t style = random.between(0, 9);
  for (Axis& axis : g.used_axes()) {
    if (axis.kernel > 1) axis.dilation = dilation;
    if (style < 6) {
      axis.pad_begin = axis.pad_end = (axis.kernel_span() - 1) / 2;
    } else if (style < 8) {  // This is TensorFlow's SAME padding.
      pad_to_same(axis, axis.size, axis.kernel);
    } else {
      axis.size += axis.kernel_span() - 1;
    }
  }
}

void draw_upsampling(Random& random, Geometry& g) {
  struct Form {
    int64_t kernel, stride, pad, output_padding;
  };
  const auto draw_form = [&] {
    return random.pick<Form>({{2, 2, 0, 0},
                              {2, 2, 0, 0},
                              {2, 1, 0, 0},
                              {4, 2, 1, 0},
                              {3, 2, 1, 1},
                              {3, 2, 0, 0},
                              {3, 1, 1, 0},
                              {5, 2, 2, 1},
                              {6, 2, 0, 0},
                              {1, 1, 0, 0}});
  };
  const bool square = random.chance(0.7);
  Form form = draw_form();
  for (Axis& axis : g.used_axes()) {
    axis = {{form.stride, 1, form.pad, form.pad, form.output_padding},
            (axis.size + 1) / 2,
            form.kernel};
    if (!square) form = draw_form();
  }
  if (random.chance(0.15)) {
    g.groups = g.group_inputs;
    g.group_inputs = g.group_outputs = 1;
  }
}

// Draws the image sizes and the channels, and leaves the windows to the caller.
Geometry draw_feature_maps(Random& random, Op op, int rank) {
  Geometry g{.op = op, .rank = rank};
  g.batch = random.pick<int64_t>({1, 1, 1, 1, 2, 2, 3, 4});
  g.group_inputs = draw_width(random);
  g.group_outputs = random.chance(0.3) ? g.group_inputs : draw_width(random);
  const bool square = random.chance(0.4);
  for (Axis& axis : g.used_axes()) {
    axis.size = square && &axis != g.axes.data()
                    ? g.axes[0].size
                    : random.pick<int64_t>({1, 2, 3, 4, 4, 5, 6, 7, 7, 8, 9, 10, 13, 14, 16, 28});
  }
  return g;
}

}  // namespace

Geometry draw_stem(Random& random, int rank) {
  Geometry g = draw_feature_maps(random, Op::conv, rank);
  g.group_inputs = 3;
  draw_stem_window(random, g);
  pad_conv(random, g);
  fix_geometry(g);
  return g;
}

Geometry draw_network_layer(Random& random, Op op, int rank) {
  Geometry g = draw_feature_maps(random, op, rank);
  if (op == Op::fully_connected) {
    if (random.chance(0.3)) g.group_inputs = random.pick<int64_t>({512, 768, 1024, 1280, 2048});
    if (random.chance(0.2)) g.group_outputs = random.pick<int64_t>({1, 2, 10, 12, 100, 1000});
  } else if (op == Op::conv_transpose) {
    draw_upsampling(random, g);
  } else {
    draw_conv_family(random, g);
    pad_conv(random, g);
  }
  fix_geometry(g);
  return g;
}

}  // namespace quantcheck
