// This file lists the corners of conv, transposed conv and FC.
#include <algorithm>
#include <utility>

#include "generators/operators/layer/parts.h"
#include "generators/operators/layer/shapes.h"

namespace quantcheck {
namespace {

using LayerPush = std::function<void(Random&, Geometry&, Choices&)>;

// The push changes one axis or, as fast paths prefer, all of them alike.
LayerPush changes_axes(void (*change)(Random&, Axis&, const Geometry&)) {
  return [change](Random& random, Geometry& g, Choices&) {
    if (g.rank == 0) return;
    if (random.chance(0.6)) return change(random, g.axes[random.below(g.rank)], g);
    const uint64_t seed = random.next();
    for (Axis& axis : g.used_axes()) {
      Random same(seed);
      change(same, axis, g);
    }
  };
}

void pad_ends(Random& random, Axis& axis, int64_t pad) {
  const int64_t ends = random.between(0, 2);
  if (ends != 0) axis.pad_end = pad;
  if (ends != 1) axis.pad_begin = pad;
}

void pad_without_output(Random& random, Axis& a, const Geometry&) {
  a.stride = std::max(a.stride, random.between(2, 8));
  a.pad_begin = random.between(1, a.stride - 1);
  a.pad_end = 0;
  a.size = random.between(0, 4) * a.stride + a.kernel_span();
}

int64_t larger_pad(const Axis& axis) { return std::max(axis.pad_begin, axis.pad_end); }

// Often raises a count of channels, so that it lies at or next to the edge of a tile.
int64_t often_at_an_edge(Random& random, int64_t channels) {
  if (channels < 24 || random.chance(0.3)) return channels;
  const auto tile = random.pick<int64_t>({16, 32, 64});
  return (channels + tile) / tile * tile + random.between(-1, 1);
}

constexpr int64_t kFirstLevelCache = 48 << 10;

// A line is the outputs along the last axis, which kernels keep in registers a block at a time.
bool has_lines(const Geometry& g) { return g.op != Op::fully_connected; }
int64_t line_length(const Geometry& g) { return g.output_size(g.rank - 1); }
void set_line_length(Geometry& g, int64_t length) {
  Axis& axis = g.axes[g.rank - 1];
  axis.size = size_for_output(axis, g.op, length);
}

// Changes the windows, and resizes the input to keep the number of outputs on each axis.
template <class Change>
void change_windows_alone(Geometry& g, const Change& change) {
  for (int i = 0; i < g.rank && has_lines(g); ++i) {
    const int64_t outputs = g.output_size(i);
    change(g.axes[i]);
    g.axes[i].size = size_for_output(g.axes[i], g.op, outputs);
  }
}

struct LayerCorner {
  std::string_view name;
  std::string condition;
  LayerPush push;
};

// In these conditions, kernel * dilation - dilation + 1 is the span of the window. A cheap term
// comes first where it saves evaluating the others.
std::vector<LayerCorner> list_layer_corners() {
  return {
      // Extents of 0 or 1 make strides, layouts and kinds of layer ambiguous.
      {kEmptyBatch, "batch == 0", [](Random&, Geometry& g, Choices&) { g.batch = 0; }},
      {"one input pixel", "rank > 0 and input_pixels == 1",
       [](Random& random, Geometry& g, Choices&) {
         for (Axis& axis : g.used_axes()) {
           axis.size = 1;
           if (size_for_output(axis, g.op, 1) > 1 && g.op == Op::conv)
             pad_ends(random, axis, axis.kernel_span() - 1);
         }
       }},
      {"one output pixel", "rank > 0 and output_pixels == 1",
       [](Random&, Geometry& g, Choices&) {
         for (Axis& axis : g.used_axes()) axis.size = size_for_output(axis, g.op, 1);
       }},
      // A line can have any small number of pixels, which a square image cannot.
      {"one short line",
       "op != fully_connected and output_pixels > 1 and output_pixels <= 12 and " +
           on_any_axis("out_# == output_pixels"),
       [](Random& random, Geometry& g, Choices&) {
         if (!has_lines(g)) return;
         for (Axis& axis : g.used_axes()) axis.size = size_for_output(axis, g.op, 1);
         Axis& axis = g.axes[random.below(g.rank)];
         axis.size = size_for_output(axis, g.op, random.between(2, 12));
       }},
      // This is a 1D layer in a 2D form. It has no line to tile, so a kernel tiles the outer axis.
      {"one column", "op != fully_connected and out_w == 1 and kernel_w == 1 and output_pixels > 1",
       [](Random& random, Geometry& g, Choices&) {
         if (!has_lines(g) || g.rank < 2) return;
         Axis& outer = g.axes[g.rank - 2];
         outer = std::exchange(g.axes[g.rank - 1], {});
         if (g.output_pixels() == 1)
           outer.size = size_for_output(outer, g.op, random.between(2, 32));
       }},
      {"one input channel", "input_channels == 1",
       [](Random&, Geometry& g, Choices&) { g.groups = g.group_inputs = 1; }},
      {"one output channel", "output_channels == 1",
       [](Random&, Geometry& g, Choices&) { g.groups = g.group_outputs = 1; }},
      {"pointwise", "op != fully_connected and taps == 1",
       [](Random&, Geometry& g, Choices&) {
         for (Axis& axis : g.used_axes()) axis = {{axis.stride}, axis.size, 1};
       }},

      // Kernels have separate code for each kind of grouping.
      {"depthwise", "depthwise",
       [](Random& random, Geometry& g, Choices&) {
         g.groups = std::max<int64_t>(g.input_channels(), 2);
         g.group_inputs = 1;
         g.group_outputs = random.chance(0.75) ? 1 : random.between(2, 4);
       }},
      {"grouped", "groups > 1 and group_inputs > 1",
       [](Random& random, Geometry& g, Choices&) {
         g.groups = random.between(2, 4);
         g.group_inputs = std::max<int64_t>(g.group_inputs, 2);
       }},

      // The most tuned code is for plain windows, which the other corners would otherwise make
      // rare.
      {"dense windows", "taps > 1 and max_stride == 1 and max_dilation == 1",
       [](Random&, Geometry& g, Choices&) {
         change_windows_alone(g, [](Axis& a) {
           a = {{.pad_begin = a.pad_begin / a.dilation, .pad_end = a.pad_end / a.dilation},
                a.size,
                a.kernel};
         });
       }},
      {"no padding", "taps > 1 and max_pad == 0",
       [](Random&, Geometry& g, Choices&) {
         change_windows_alone(g, [](Axis& a) { a.pad_begin = a.pad_end = 0; });
       }},

      // In the next corners, windows leave the image or skip parts of it.
      {"strided", "max_stride > 1", changes_axes([](Random& r, Axis& a, const Geometry&) {
         a.stride = r.pick<int64_t>({2, 2, 3});
       })},
      {"dilated", "max_dilation > 1",
       changes_axes([](Random& r, Axis& a, const Geometry&) { a.dilation = r.between(2, 4); })},
      // Segmentation and audio networks have such layers, whose padding is about as long as the
      // image.
      {"widely dilated", "max_dilation > 4 and " + on_any_axis("kernel_# > 1 and dilation_# > 4"),
       changes_axes([](Random& r, Axis& a, const Geometry&) {
         const auto rate = r.pick<int64_t>({6, 8, 12, 16, 18, 24, 32});
         a = {{.dilation = rate}, r.between(rate / 2, 4 * rate), r.pick<int64_t>({2, 3, 3})};
         const bool is_causal = r.chance(0.4);
         a.pad_end = is_causal ? 0 : a.kernel_span() / 2;
         a.pad_begin = a.kernel_span() - 1 - a.pad_end;
       })},
      // A gap between windows exists only if there are two outputs. A kernel of size one does not
      // count, because it is merely strided.
      {"stride over kernel",
       "stride_over_kernel and " +
           on_any_axis(
               "kernel_# > 1 and stride_# > kernel_# * dilation_# - dilation_# + 1 and out_# > 1"),
       changes_axes([](Random& r, Axis& a, const Geometry& g) {
         a.kernel = std::max<int64_t>(a.kernel, 2);
         a.stride = a.kernel_span() + r.between(1, 3);
         a.size = std::max(a.size, size_for_output(a, g.op, r.between(2, 4)));
       })},
      {"stride over output", "stride_over_output",
       changes_axes([](Random& r, Axis& a, const Geometry& g) {
         a.stride = std::max(a.stride, r.between(2, 4));
         if (g.op == Op::conv_transpose) a.pad_begin = a.pad_end = (a.kernel_span() - 1) / 2;
         a.size = size_for_output(a, g.op, 1);
       })},
      {"window wholly in the padding", "pad_covers_kernel",
       changes_axes([](Random& r, Axis& a, const Geometry&) {
         pad_ends(r, a, a.kernel_span() + r.between(0, 3));
       })},
      // Kernels compute outputs in blocks, and a block that no tap reaches may never be
      // initialized.
      {"block of outputs wholly in the padding",
       "max_pad > 6 and op == conv and (pad_begin_w >= kernel_w * dilation_w - dilation_w + 1 + 6 "
       "or pad_end_w >= kernel_w * dilation_w - dilation_w + 1 + 6)",
       [](Random& random, Geometry& g, Choices&) {
         if (g.op != Op::conv) return;
         Axis& a = g.axes[g.rank - 1];
         a.pad_begin = random.between(0, 6);
         a.pad_end = random.between(0, 6);
         pad_ends(random, a, a.kernel_span() + random.between(6, 20));
         if (random.chance(0.5)) a.size = random.between(1, 24);
       }},
      // The unread end of the input makes up for the padding, so the sizes alone suggest that there
      // is no padding.
      {"padding that adds no output",
       "op == conv and max_stride > 1 and " +
           on_any_axis("pad_begin_# > 0 and out_# * stride_# - stride_# + kernel_# * dilation_# - "
                       "dilation_# + 1 <= in_#"),
       [](Random& random, Geometry& g, Choices& choices) {
         if (g.op == Op::conv) changes_axes(pad_without_output)(random, g, choices);
       }},
      // Kernels often keep one flag for the padding of all axes.
      {"padding on one axis only",
       "rank > 1 and max_pad > 0 and " +
           on_any_axis("pad_begin_# + pad_end_# == pad_begin_w + pad_end_w + pad_begin_h + "
                       "pad_end_h + pad_begin_d + pad_end_d"),
       [](Random& random, Geometry& g, Choices&) {
         if (g.rank == 0) return;
         Axis& padded = g.axes[random.below(g.rank)];
         for (Axis& axis : g.used_axes()) {
           if (&axis != &padded) axis.pad_begin = axis.pad_end = 0;
         }
         if (larger_pad(padded) == 0) pad_ends(random, padded, random.between(1, 2));
       }},
      {"kernel over image", "kernel_over_input",
       changes_axes([](Random& r, Axis& a, const Geometry&) {
         if (r.chance(0.5)) a.kernel = std::max(a.kernel, r.between(2, 12));
         // The kernel is often only just too large, where a loop's bound is most likely to be off
         // by one.
         const int64_t over = r.between(1, r.chance(0.5) ? 2 : a.kernel_span());
         a.size = std::max<int64_t>(a.kernel_span() - over, 1);
         a.pad_begin = std::max(a.pad_begin, (a.kernel_span() - 1) / 2);
         a.pad_end = std::max(a.pad_end, a.kernel_span() / 2);
       })},
      // A kernel often expects padding only in the first and last blocks of a line.
      {"padding over a block of outputs",
       "(pad_begin_w >= 3 or pad_end_w >= 3) and pad_begin_w < kernel_w * dilation_w - dilation_w "
       "+ 1 and pad_end_w < kernel_w * dilation_w - dilation_w + 1 and out_w > pad_begin_w and "
       "out_w > pad_end_w and (out_w <= 3 * pad_begin_w or out_w <= 3 * pad_end_w)",
       [](Random& random, Geometry& g, Choices&) {
         if (!has_lines(g)) return;
         Axis& a = g.axes[g.rank - 1];
         const int64_t pad = random.between(3, 8);
         a.kernel = std::max(a.kernel, (random.between(pad, 2 * pad) - 1) / a.dilation + 2);
         pad_ends(random, a, pad);
         set_line_length(g, random.between(pad + 1, 3 * pad));
       }},
      // Kernels cut a line into a left border, an inside and a right border. Here the inside is
      // about empty.
      {"borders that meet",
       "pad_begin_w >= 2 and pad_end_w >= 2 and pad_begin_w < kernel_w * dilation_w - dilation_w + "
       "1 and pad_end_w < kernel_w * dilation_w - dilation_w + 1 and stride_w == 1 and out_w <= "
       "pad_begin_w + pad_end_w + 1 and out_w >= pad_begin_w + pad_end_w - 1",
       [](Random& random, Geometry& g, Choices&) {
         if (!has_lines(g)) return;
         const int64_t pad = random.between(2, 7);
         g.axes[g.rank - 1] = {{.pad_begin = pad, .pad_end = pad}, 1, 2 * pad + 1};
         set_line_length(g, 2 * pad + random.between(-1, 1));
       }},
      {"output padding", "max_output_padding > 0",
       changes_axes([](Random& r, Axis& a, const Geometry&) {
         a.stride = std::max(a.stride, r.between(2, 3));
         a.output_padding = r.between(1, a.stride - 1);
       })},

      // The next corners need more than one tile or cache block, or have tiles with no tail to
      // mask.
      {"deep", "depth > 512",
       [](Random& random, Geometry& g, Choices&) {
         const int64_t block = draw_edge_extent(random, 1024);
         g.group_inputs = often_at_an_edge(random, block * random.between(1, 8) / g.taps() + 1);
       }},
      {"very deep", "depth > 4096",
       [](Random& random, Geometry& g, Choices&) {
         g.group_inputs = often_at_an_edge(random, random.between(4096, 12'000) / g.taps() + 1);
       }},
      // At this size, kernels split their work to fit the cache, and an overrun of scratch memory
      // passes the slack of its allocation.
      {"image over the first-level cache", "rank > 0 and input_pixels * input_channels > 48 * 1024",
       [](Random& random, Geometry& g, Choices&) {
         if (g.rank == 0) return;
         // The other extents are kept small, or the limit on work would mostly shrink the image
         // again.
         g.batch = std::min<int64_t>(g.batch, 1);
         g.group_outputs = std::min<int64_t>(g.group_outputs, 4);
         const int64_t bytes = random.between(kFirstLevelCache + 1, 2 * kFirstLevelCache);
         const auto grow = [&](int64_t& extent, int64_t most) {
           const int64_t enough = (extent * bytes + image_bytes(g) - 1) / image_bytes(g);
           extent = std::max(extent, std::min(enough, most));
         };
         grow(g.group_inputs, draw_edge_extent(random, 1024));
         grow(std::ranges::max_element(g.used_axes(), {}, &Axis::size)->size, 1024);
         grow(g.group_inputs, 4096);
         g.group_inputs = often_at_an_edge(random, g.group_inputs);
       }},
      {"large kernel", "max_kernel > 5", changes_axes([](Random& r, Axis& a, const Geometry& g) {
         const bool padded = larger_pad(a) > 0;
         a.kernel = r.between(6, g.rank == 3 ? 8 : 17);
         if (padded) a.pad_begin = a.pad_end = (a.kernel_span() - 1) / 2;
       })},
      // Audio networks have such kernels. Their taps no longer fit in registers.
      {"very large kernel", "kernel_w >= 15",
       [](Random& random, Geometry& g, Choices&) {
         if (!has_lines(g)) return;
         const int64_t length = line_length(g);
         Axis& a = g.axes[g.rank - 1];
         a.kernel = random.between(15, 33);
         if (larger_pad(a) > 0) a.pad_begin = a.pad_end = (a.kernel_span() - 1) / 2;
         set_line_length(g, length);
       }},
      // Vision transformers have such layers. No input is used twice, so a few outputs fill the
      // cache.
      {"patches", "kernel_w >= 4 and stride_w == kernel_w",
       [](Random& random, Geometry& g, Choices&) {
         if (!has_lines(g)) return;
         const int64_t length = line_length(g);
         const auto patch = random.pick<int64_t>({4, 7, 8, 14, 16, 16});
         g.axes[g.rank - 1] = {{.stride = patch}, 1, patch};
         set_line_length(g, length);
       }},
      {"wide", "group_outputs > 32",
       [](Random& random, Geometry& g, Choices&) {
         g.group_outputs = 32 + draw_edge_extent(random, 128);
       }},
      {"whole vectors", "group_outputs % 16 == 0 or (group_outputs == 1 and groups % 16 == 0)",
       [](Random& random, Geometry& g, Choices&) {
         (g.group_outputs == 1 && g.groups > 1 ? g.groups : g.group_outputs) =
             16 * random.between(1, 8);
       }},
      // The widest block of channels leaves the fewest registers for pixels, so rows are cut up
      // sooner.
      {"whole register tiles", "group_outputs % 64 == 0",
       [](Random& random, Geometry& g, Choices&) { g.group_outputs = 64 * random.between(1, 2); }},
      // Most real layers have such channels. Kernels load them without a mask, and may fold taps
      // into them.
      {"few whole vectors of input channels", "group_inputs % 8 == 0 and group_inputs <= 128",
       [](Random& random, Geometry& g, Choices&) {
         g.group_inputs = 8 * random.pick<int64_t>({1, 2, 2, 3, 4, 4, 6, 8, 16});
       }},
      // This tail looks like a whole tile once it is rounded up.
      {"input channels one short of a tile", "group_inputs % 16 == 15",
       [](Random& random, Geometry& g, Choices&) {
         g.group_inputs |= random.pick<int64_t>({15, 31, 63});
       }},
      {"depth of whole vectors", "depth % 8 == 0",
       [](Random& random, Geometry& g, Choices&) {
         if (g.group_inputs > 1 || g.rank == 0) {
           g.group_inputs = 8 * random.between(1, 4);
           return;
         }
         for (Axis& axis : g.used_axes()) axis.kernel = int64_t{1} << random.between(1, 5 - g.rank);
       }},
      {"many rows", "rows > 64",
       [](Random& random, Geometry& g, Choices&) {
         const int64_t rows = 64 + draw_edge_extent(random, 256);
         if (g.op == Op::fully_connected) g.batch = rows;
         if (g.op == Op::fully_connected) return;
         Axis& axis = g.axes[random.below(g.rank)];
         axis.size = size_for_output(axis, g.op, rows);
       }},
      {"more outputs in a line than registers", "op != fully_connected and out_w > 32",
       [](Random& random, Geometry& g, Choices&) {
         if (has_lines(g)) set_line_length(g, random.between(33, 64));
       }},
      {"stem", "op == conv and input_channels == 3 and taps > 1",
       [](Random& random, Geometry& g, Choices&) {
         if (g.op == Op::conv) g = draw_stem(random, g.rank);
       }},

      // The remaining corners are options, and not dimensions.
      {"threads", "threads > 1",
       [](Random& random, Geometry&, Choices& choices) { choices.threads = draw_threads(random); }},
      // A server has this many threads. Kernels then make their blocks smaller, so that every
      // thread gets one.
      {"many threads", "threads > 8",
       [](Random& random, Geometry&, Choices& choices) {
         choices.threads = random.between(9, 32);
       }},
      // Kernels give each thread whole lines if there are enough, and otherwise parts of lines or
      // some of the channels.
      {"more threads than lines",
       "threads > 3 and batch > 0 and (threads > 3 * rows or (op != fully_connected and threads * "
       "out_w > 3 * rows))",
       [](Random& random, Geometry& g, Choices& choices) {
         choices.threads = std::max(choices.threads, random.between(4, 8));
         g.batch = 1;
         for (int i = 0; i < g.rank - (has_lines(g) ? 1 : 0); ++i)
           g.axes[i].size = size_for_output(g.axes[i], g.op, 1);
       }},
      {"earlier calls", "earlier_calls > 0",
       [](Random&, Geometry&, Choices& choices) { choices.earlier_calls = true; }},
      {"channels first", "op != fully_connected and layout == NCHW",
       [](Random&, Geometry&, Choices& choices) { choices.layout = Layout::nchw; }},
      {"wide output", "output_type != u8 and output_type != s8 and output_type != s16",
       [](Random& random, Geometry&, Choices& choices) {
         choices.output = random.pick({DType::s32, DType::f32});
       }},
  };
}

}  // namespace

std::span<const Corner> layer_corners() {
  static const std::vector<Corner> corners = [] {
    std::vector<Corner> all;
    for (const LayerCorner& corner : list_layer_corners()) {
      all.emplace_back(corner.name, corner.condition,
                       [push = corner.push](Random& random, CaseShape& shape) {
                         push(random, shape.geometry, shape.choices);
                         fix_geometry(shape.geometry);
                       });
    }
    return all;
  }();
  return corners;
}

}  // namespace quantcheck
