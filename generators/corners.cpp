#include "generators/corners.h"

#include <algorithm>
#include <utility>

#include "generators/operators/layer/shapes.h"

namespace quantcheck {
namespace {

// `test` gets an axis and its output size.
template <class Test>
bool on_any_axis(const Geometry& g, const Test& test) {
  for (int i = 0; i < g.rank && g.op != Op::fully_connected; ++i) {
    if (test(g.axes[i], g.output_size(i))) return true;
  }
  return false;
}

// Changes one axis or, as fast paths prefer, all of them alike.
template <class Change>
void change_axes(Random& random, Geometry& g, const Change& change) {
  if (g.rank == 0) return;
  if (random.chance(0.6)) return change(random, g.axes[random.below(g.rank)]);
  const uint64_t seed = random.next();
  for (Axis& axis : g.used_axes()) {
    Random same(seed);
    change(same, axis);
  }
}

void pad_ends(Random& random, Axis& axis, int64_t pad) {
  const int64_t ends = random.between(0, 2);
  if (ends != 0) axis.pad_end = pad;
  if (ends != 1) axis.pad_begin = pad;
}

int64_t larger_pad(const Axis& axis) { return std::max(axis.pad_begin, axis.pad_end); }

// No fewer channels, and at or next to the edge of a tile.
int64_t often_at_an_edge(Random& random, int64_t channels) {
  if (channels < 24 || random.chance(0.3)) return channels;
  const auto tile = random.pick<int64_t>({16, 32, 64});
  return (channels + tile) / tile * tile + random.between(-1, 1);
}

constexpr int64_t kFirstLevelCache = 48 << 10;

// A line is the outputs along the last axis, which kernels keep in registers a block at a time.
bool has_lines(const Geometry& g) { return g.op != Op::fully_connected; }
int64_t line_length(const Geometry& g) { return g.output_size(g.rank - 1); }
int64_t line_count(const Geometry& g) {
  return has_lines(g) ? g.rows() / line_length(g) : g.rows();
}

void set_line_length(Geometry& g, int64_t length) {
  Axis& axis = g.axes[g.rank - 1];
  axis.size = size_for_output(axis, g.op, length);
}

// Keeps the number of outputs on each axis.
template <class Change>
void change_windows_alone(Geometry& g, const Change& change) {
  for (int i = 0; i < g.rank && has_lines(g); ++i) {
    const int64_t outputs = g.output_size(i);
    change(g.axes[i]);
    g.axes[i].size = size_for_output(g.axes[i], g.op, outputs);
  }
}

constexpr Corner kCorners[] = {
    // Extents of none or one make strides, layouts and kinds of layer ambiguous.
    {"empty batch", [](auto& g, auto&) { return g.batch == 0; },
     [](auto&, auto& g, auto&) { g.batch = 0; }},
    {"one input pixel", [](auto& g, auto&) { return g.rank > 0 && g.input_pixels() == 1; },
     [](auto& random, auto& g, auto&) {
       for (Axis& axis : g.used_axes()) {
         axis.size = 1;
         if (size_for_output(axis, g.op, 1) > 1 && g.op == Op::conv)
           pad_ends(random, axis, axis.kernel_span() - 1);
       }
     }},
    {"one output pixel", [](auto& g, auto&) { return g.rank > 0 && g.output_pixels() == 1; },
     [](auto&, auto& g, auto&) {
       for (Axis& axis : g.used_axes()) axis.size = size_for_output(axis, g.op, 1);
     }},
    // Its few pixels are any number, where those of a square image are not.
    {"one short line",
     [](auto& g, auto&) {
       const int64_t pixels = g.output_pixels();
       return pixels > 1 && pixels <= 12 &&
              on_any_axis(g, [&](auto&, auto output) { return output == pixels; });
     },
     [](auto& random, auto& g, auto&) {
       if (!has_lines(g)) return;
       for (Axis& axis : g.used_axes()) axis.size = size_for_output(axis, g.op, 1);
       Axis& axis = g.axes[random.below(g.rank)];
       axis.size = size_for_output(axis, g.op, random.between(2, 12));
     }},
    // A 1D layer in a 2D form. With no row to tile, the outer axis takes its place.
    {"one column",
     [](auto& g, auto&) {
       return has_lines(g) && line_length(g) == 1 && g.axes[g.rank - 1].kernel == 1 &&
              g.output_pixels() > 1;
     },
     [](auto& random, auto& g, auto&) {
       if (!has_lines(g) || g.rank < 2) return;
       Axis& outer = g.axes[g.rank - 2];
       outer = std::exchange(g.axes[g.rank - 1], {});
       if (g.output_pixels() == 1) outer.size = size_for_output(outer, g.op, random.between(2, 32));
     }},
    {"one input channel", [](auto& g, auto&) { return g.input_channels() == 1; },
     [](auto&, auto& g, auto&) { g.groups = g.group_inputs = 1; }},
    {"one output channel", [](auto& g, auto&) { return g.output_channels() == 1; },
     [](auto&, auto& g, auto&) { g.groups = g.group_outputs = 1; }},
    {"pointwise", [](auto& g, auto&) { return g.op != Op::fully_connected && g.taps() == 1; },
     [](auto&, auto& g, auto&) {
       for (Axis& axis : g.used_axes()) axis = {{axis.stride}, axis.size, 1};
     }},

    // Groups.
    {"depthwise", [](auto& g, auto&) { return g.groups > 1 && g.group_inputs == 1; },
     [](auto& random, auto& g, auto&) {
       g.groups = std::max<int64_t>(g.input_channels(), 2);
       g.group_inputs = 1;
       g.group_outputs = random.chance(0.75) ? 1 : random.between(2, 4);
     }},
    {"grouped", [](auto& g, auto&) { return g.groups > 1 && g.group_inputs > 1; },
     [](auto& random, auto& g, auto&) {
       g.groups = random.between(2, 4);
       g.group_inputs = std::max<int64_t>(g.group_inputs, 2);
     }},

    // The most tuned code is for windows that lack a feature, which other corners keep adding.
    {"dense windows",
     [](auto& g, auto&) {
       return g.taps() > 1 &&
              !on_any_axis(g, [](auto& a, auto) { return a.stride > 1 || a.dilation > 1; });
     },
     [](auto&, auto& g, auto&) {
       change_windows_alone(g, [](Axis& a) {
         a = {{.pad_begin = a.pad_begin / a.dilation, .pad_end = a.pad_end / a.dilation},
              a.size,
              a.kernel};
       });
     }},
    {"no padding",
     [](auto& g, auto&) {
       return g.taps() > 1 && !on_any_axis(g, [](auto& a, auto) { return larger_pad(a) > 0; });
     },
     [](auto&, auto& g, auto&) {
       change_windows_alone(g, [](Axis& a) { a.pad_begin = a.pad_end = 0; });
     }},

    // Windows that leave the image, or skip parts of it.
    {"strided",
     [](auto& g, auto&) { return on_any_axis(g, [](auto& a, auto) { return a.stride > 1; }); },
     [](auto& random, auto& g, auto&) {
       change_axes(random, g, [](Random& r, Axis& a) { a.stride = r.pick<int64_t>({2, 2, 3}); });
     }},
    {"dilated",
     [](auto& g, auto&) { return on_any_axis(g, [](auto& a, auto) { return a.dilation > 1; }); },
     [](auto& random, auto& g, auto&) {
       change_axes(random, g, [](Random& r, Axis& a) { a.dilation = r.between(2, 4); });
     }},
    // As in segmentation and audio networks, where the padding is about as long as the image.
    {"widely dilated",
     [](auto& g, auto&) {
       return on_any_axis(g, [](auto& a, auto) { return a.kernel > 1 && a.dilation > 4; });
     },
     [](auto& random, auto& g, auto&) {
       change_axes(random, g, [](Random& r, Axis& a) {
         const auto rate = r.pick<int64_t>({6, 8, 12, 16, 18, 24, 32});
         a = {{.dilation = rate}, r.between(rate / 2, 4 * rate), r.pick<int64_t>({2, 3, 3})};
         const bool is_causal = r.chance(0.4);
         a.pad_end = is_causal ? 0 : a.kernel_span() / 2;
         a.pad_begin = a.kernel_span() - 1 - a.pad_end;
       });
     }},
    // Only a second window shows what lies between two. A kernel of one is merely strided.
    {"stride over kernel",
     [](auto& g, auto&) {
       return on_any_axis(g, [](auto& a, auto output) {
         return a.kernel > 1 && a.stride > a.kernel_span() && output > 1;
       });
     },
     [](auto& random, auto& g, auto&) {
       change_axes(random, g, [&](Random& r, Axis& a) {
         a.kernel = std::max<int64_t>(a.kernel, 2);
         a.stride = a.kernel_span() + r.between(1, 3);
         a.size = std::max(a.size, size_for_output(a, g.op, r.between(2, 4)));
       });
     }},
    {"stride over output",
     [](auto& g, auto&) {
       return on_any_axis(g, [](auto& a, auto output) { return a.stride > output; });
     },
     [](auto& random, auto& g, auto&) {
       change_axes(random, g, [&](Random& r, Axis& a) {
         a.stride = std::max(a.stride, r.between(2, 4));
         if (g.op == Op::conv_transpose) a.pad_begin = a.pad_end = (a.kernel_span() - 1) / 2;
         a.size = size_for_output(a, g.op, 1);
       });
     }},
    {"window wholly in the padding",
     [](auto& g, auto&) {
       return on_any_axis(g, [](auto& a, auto) { return larger_pad(a) >= a.kernel_span(); });
     },
     [](auto& random, auto& g, auto&) {
       change_axes(random, g,
                   [](Random& r, Axis& a) { pad_ends(r, a, a.kernel_span() + r.between(0, 3)); });
     }},
    // Work is handed out by blocks, and a block that no tap reaches has nothing to start from.
    {"block of outputs wholly in the padding",
     [](auto& g, auto&) {
       if (g.op != Op::conv) return false;
       const Axis& a = g.axes[g.rank - 1];
       return larger_pad(a) >= a.kernel_span() + 6;
     },
     [](auto& random, auto& g, auto&) {
       if (g.op != Op::conv) return;
       Axis& a = g.axes[g.rank - 1];
       a.pad_begin = random.between(0, 6);
       a.pad_end = random.between(0, 6);
       pad_ends(random, a, a.kernel_span() + random.between(6, 20));
       if (random.chance(0.5)) a.size = random.between(1, 24);
     }},
    // The unread end of the input makes up for it, so the sizes alone look as if there were none.
    {"padding that adds no output",
     [](auto& g, auto&) {
       return g.op == Op::conv && on_any_axis(g, [](auto& a, auto output) {
                return a.pad_begin > 0 && (output - 1) * a.stride + a.kernel_span() <= a.size;
              });
     },
     [](auto& random, auto& g, auto&) {
       if (g.op != Op::conv) return;
       change_axes(random, g, [](Random& r, Axis& a) {
         a.stride = std::max(a.stride, r.between(2, 8));
         a.pad_begin = r.between(1, a.stride - 1);
         a.pad_end = 0;
         a.size = r.between(0, 4) * a.stride + a.kernel_span();
       });
     }},
    // One flag often stands for the padding of all axes.
    {"padding on one axis only",
     [](auto& g, auto&) {
       const auto is_padded = [](const Axis& a) { return larger_pad(a) > 0; };
       return g.rank > 1 && std::ranges::count_if(g.axes, is_padded) == 1;
     },
     [](auto& random, auto& g, auto&) {
       if (g.rank == 0) return;
       Axis& padded = g.axes[random.below(g.rank)];
       for (Axis& axis : g.used_axes()) {
         if (&axis != &padded) axis.pad_begin = axis.pad_end = 0;
       }
       if (larger_pad(padded) == 0) pad_ends(random, padded, random.between(1, 2));
     }},
    {"kernel over image",
     [](auto& g, auto&) {
       return on_any_axis(g, [](auto& a, auto) { return a.kernel_span() > a.size; });
     },
     [](auto& random, auto& g, auto&) {
       change_axes(random, g, [](Random& r, Axis& a) {
         if (r.chance(0.5)) a.kernel = std::max(a.kernel, r.between(2, 12));
         // Often only just, where a loop's bound is nearest to being off by one.
         const int64_t over = r.between(1, r.chance(0.5) ? 2 : a.kernel_span());
         a.size = std::max<int64_t>(a.kernel_span() - over, 1);
         a.pad_begin = std::max(a.pad_begin, (a.kernel_span() - 1) / 2);
         a.pad_end = std::max(a.pad_end, a.kernel_span() / 2);
       });
     }},
    // Often only the outer blocks of a line expect padding.
    {"padding over a block of outputs",
     [](auto& g, auto&) {
       if (!has_lines(g)) return false;
       const Axis& a = g.axes[g.rank - 1];
       const int64_t pad = larger_pad(a);
       return pad >= 3 && pad < a.kernel_span() && line_length(g) > pad &&
              line_length(g) <= 3 * pad;
     },
     [](auto& random, auto& g, auto&) {
       if (!has_lines(g)) return;
       Axis& a = g.axes[g.rank - 1];
       const int64_t pad = random.between(3, 8);
       a.kernel = std::max(a.kernel, (random.between(pad, 2 * pad) - 1) / a.dilation + 2);
       pad_ends(random, a, pad);
       set_line_length(g, random.between(pad + 1, 3 * pad));
     }},
    // A line is cut into a left border, an inside and a right border; here the inside runs out.
    {"borders that meet",
     [](auto& g, auto&) {
       if (!has_lines(g)) return false;
       const Axis& a = g.axes[g.rank - 1];
       return std::min(a.pad_begin, a.pad_end) >= 2 && larger_pad(a) < a.kernel_span() &&
              a.stride == 1 && std::abs(line_length(g) - a.pad_begin - a.pad_end) <= 1;
     },
     [](auto& random, auto& g, auto&) {
       if (!has_lines(g)) return;
       const int64_t pad = random.between(2, 7);
       g.axes[g.rank - 1] = {{.pad_begin = pad, .pad_end = pad}, 1, 2 * pad + 1};
       set_line_length(g, 2 * pad + random.between(-1, 1));
     }},
    {"output padding",
     [](auto& g, auto&) {
       return on_any_axis(g, [](auto& a, auto) { return a.output_padding > 0; });
     },
     [](auto& random, auto& g, auto&) {
       change_axes(random, g, [](Random& r, Axis& a) {
         a.stride = std::max(a.stride, r.between(2, 3));
         a.output_padding = r.between(1, a.stride - 1);
       });
     }},

    // More than one tile or cache block, and tiles with no tail to mask.
    {"deep", [](auto& g, auto&) { return g.depth() > 512; },
     [](auto& random, auto& g, auto&) {
       const int64_t block = draw_edge_extent(random, 1024);
       g.group_inputs = often_at_an_edge(random, block * random.between(1, 8) / g.taps() + 1);
     }},
    {"very deep", [](auto& g, auto&) { return g.depth() > 4096; },
     [](auto& random, auto& g, auto&) {
       g.group_inputs = often_at_an_edge(random, random.between(4096, 12'000) / g.taps() + 1);
     }},
    // Work is then blocked for the cache, and scratch outgrows the slack of an allocation.
    {"image over the first-level cache",
     [](auto& g, auto&) { return g.rank > 0 && image_bytes(g) > kFirstLevelCache; },
     [](auto& random, auto& g, auto&) {
       if (g.rank == 0) return;
       // Or the limit on work would mostly take the size away again.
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
    {"large kernel",
     [](auto& g, auto&) { return on_any_axis(g, [](auto& a, auto) { return a.kernel > 5; }); },
     [](auto& random, auto& g, auto&) {
       change_axes(random, g, [&](Random& r, Axis& a) {
         const bool padded = larger_pad(a) > 0;
         a.kernel = r.between(6, g.rank == 3 ? 8 : 17);
         if (padded) a.pad_begin = a.pad_end = (a.kernel_span() - 1) / 2;
       });
     }},
    // As in audio networks. Code that keeps a line of taps in registers has to give up.
    {"very large kernel",
     [](auto& g, auto&) { return has_lines(g) && g.axes[g.rank - 1].kernel >= 15; },
     [](auto& random, auto& g, auto&) {
       if (!has_lines(g)) return;
       const int64_t length = line_length(g);
       Axis& a = g.axes[g.rank - 1];
       a.kernel = random.between(15, 33);
       if (larger_pad(a) > 0) a.pad_begin = a.pad_end = (a.kernel_span() - 1) / 2;
       set_line_length(g, length);
     }},
    // As in vision transformers. No input is used twice, so a few outputs fill the cache.
    {"patches",
     [](auto& g, auto&) {
       if (!has_lines(g)) return false;
       const Axis& a = g.axes[g.rank - 1];
       return a.kernel >= 4 && a.stride == a.kernel;
     },
     [](auto& random, auto& g, auto&) {
       if (!has_lines(g)) return;
       const int64_t length = line_length(g);
       const auto patch = random.template pick<int64_t>({4, 7, 8, 14, 16, 16});
       g.axes[g.rank - 1] = {{.stride = patch}, 1, patch};
       set_line_length(g, length);
     }},
    {"wide", [](auto& g, auto&) { return g.group_outputs > 32; },
     [](auto& random, auto& g, auto&) { g.group_outputs = 32 + draw_edge_extent(random, 128); }},
    {"whole vectors",
     [](auto& g, auto&) { return (g.group_outputs > 1 ? g.group_outputs : g.groups) % 16 == 0; },
     [](auto& random, auto& g, auto&) {
       (g.group_outputs == 1 && g.groups > 1 ? g.groups : g.group_outputs) =
           16 * random.between(1, 8);
     }},
    // The widest block of channels leaves the fewest registers for pixels, so rows are cut up
    // sooner.
    {"whole register tiles", [](auto& g, auto&) { return g.group_outputs % 64 == 0; },
     [](auto& random, auto& g, auto&) { g.group_outputs = 64 * random.between(1, 2); }},
    // As most real layers have. Kernels load them without a mask, and may fold taps into them.
    {"few whole vectors of input channels",
     [](auto& g, auto&) { return g.group_inputs % 8 == 0 && g.group_inputs <= 128; },
     [](auto& random, auto& g, auto&) {
       g.group_inputs = 8 * random.template pick<int64_t>({1, 2, 2, 3, 4, 4, 6, 8, 16});
     }},
    // Rounded up, this tail looks like a whole tile.
    {"input channels one short of a tile", [](auto& g, auto&) { return g.group_inputs % 16 == 15; },
     [](auto& random, auto& g, auto&) {
       g.group_inputs |= random.template pick<int64_t>({15, 31, 63});
     }},
    {"depth of whole vectors", [](auto& g, auto&) { return g.depth() % 8 == 0; },
     [](auto& random, auto& g, auto&) {
       if (g.group_inputs > 1 || g.rank == 0) {
         g.group_inputs = 8 * random.between(1, 4);
         return;
       }
       for (Axis& axis : g.used_axes()) axis.kernel = int64_t{1} << random.between(1, 5 - g.rank);
     }},
    {"many rows", [](auto& g, auto&) { return g.rows() > 64; },
     [](auto& random, auto& g, auto&) {
       const int64_t rows = 64 + draw_edge_extent(random, 256);
       if (g.op == Op::fully_connected) g.batch = rows;
       if (g.op == Op::fully_connected) return;
       Axis& axis = g.axes[random.below(g.rank)];
       axis.size = size_for_output(axis, g.op, rows);
     }},
    {"more outputs in a line than registers",
     [](auto& g, auto&) { return has_lines(g) && line_length(g) > 32; },
     [](auto& random, auto& g, auto&) {
       if (has_lines(g)) set_line_length(g, random.between(33, 64));
     }},
    {"stem",
     [](auto& g, auto&) { return g.op == Op::conv && g.input_channels() == 3 && g.taps() > 1; },
     [](auto& random, auto& g, auto&) {
       if (g.op == Op::conv) g = draw_stem(random, g.rank);
     }},

    // Options.
    {"threads", [](auto&, auto& choices) { return choices.threads > 1; },
     [](auto& random, auto&, auto& choices) { choices.threads = draw_threads(random); }},
    // As on a server. Blocks are made smaller so that every thread has one.
    {"many threads", [](auto&, auto& choices) { return choices.threads > 8; },
     [](auto& random, auto&, auto& choices) { choices.threads = random.between(9, 32); }},
    // Work is shared out by lines while they last, and then by parts of lines or by channels.
    {"more threads than lines",
     [](auto& g, auto& choices) { return g.batch > 0 && choices.threads > 3 * line_count(g); },
     [](auto& random, auto& g, auto& choices) {
       choices.threads = std::max(choices.threads, random.between(4, 8));
       g.batch = 1;
       for (int i = 0; i < g.rank - (has_lines(g) ? 1 : 0); ++i)
         g.axes[i].size = size_for_output(g.axes[i], g.op, 1);
     }},
    {"earlier calls", [](auto&, auto& choices) { return choices.earlier_calls; },
     [](auto&, auto&, auto& choices) { choices.earlier_calls = true; }},
    {"channels first",
     [](auto& g, auto& choices) {
       return g.op != Op::fully_connected && choices.layout == Layout::nchw;
     },
     [](auto&, auto&, auto& choices) { choices.layout = Layout::nchw; }},
    {"wide output", [](auto&, auto& choices) { return !is_quantized(choices.output); },
     [](auto& random, auto&, auto& choices) {
       choices.output = random.pick({DType::s32, DType::f32});
     }},
};

}  // namespace

std::span<const Corner> all_corners() { return kCorners; }

bool is_in(const Corner& corner, const CaseShape& shape) {
  return shape.geometry.op != Op::concat && corner.holds(shape.geometry, shape.choices);
}

Corners corners_of(const CaseShape& shape) {
  Corners corners;
  for (const Corner& corner : kCorners) {
    if (is_in(corner, shape)) corners.push_back(&corner);
  }
  return corners;
}

bool has_empty_batch(const Corners& corners) {
  static_assert(kCorners[0].name == "empty batch");
  return !corners.empty() && corners.front() == &kCorners[0];
}

bool push_into(const Corner& corner, Random& random, CaseShape& shape) {
  if (shape.geometry.op == Op::concat) return false;
  corner.push(random, shape.geometry, shape.choices);
  shape.is_extreme = true;
  fix_geometry(shape.geometry);
  limit_work(random, shape.geometry);
  return is_in(corner, shape);
}

void push_into_any_corners(int64_t most, Random& random, CaseShape& shape) {
  for (int64_t pushes = random.between(1, most); pushes > 0; --pushes)
    push_into(random.element(all_corners()), random, shape);
}

}  // namespace quantcheck
