// Planted bugs in which inputs meet which weights, and in which outputs are written.
#include <algorithm>

#include "kernels/planted/fault.h"

namespace quantcheck::kernels::planted {
namespace {

Extent& height(Call& c) { return c.layer.axes[1]; }
Extent& width(Call& c) { return c.layer.axes[2]; }

// Reads each weight from `source(output channel, tap, input channel)`.
template <class Source>
void rearrange_weights(Call& c, const Source& source) {
  const Layer& l = c.layer;
  reindex(c.weights, [&](int64_t i) {
    return source(i / l.depth(), i / l.group_inputs % l.taps(), i % l.group_inputs);
  });
}

}  // namespace

Faults geometry_faults() {
  return {
      {.name = "window-geometry/end-pad-first-at-stride-2",
       .when =
           [](const Call& c) {
             return c.is(QC_CONV) && c.layer.w().stride == 2 && c.layer.is_depthwise();
           },
       .edit =
           [](Call& c) {
             for (Extent& axis : c.layer.axes) axis.pad_begin = axis.pad_end;
           }},
      {.name = "window-geometry/strides-swapped",
       .when =
           [](const Call& c) {
             return c.is(QC_CONV) && c.layer.rank == 2 && c.layer.channels_first;
           },
       .edit = [](Call& c) { std::swap(height(c).stride, width(c).stride); }},
      {.name = "window-geometry/dilations-swapped",
       .when =
           [](const Call& c) { return c.is(QC_CONV) && c.layer.rank == 2 && c.layer.groups == 1; },
       .edit = [](Call& c) { std::swap(height(c).dilation, width(c).dilation); }},
      {.name = "window-geometry/fast-path-ignores-dilation",
       .when =
           [](const Call& c) {
             return c.has_kernel(3, 3) && c.layer.is_depthwise() && c.layer.groups % 8 == 0;
           },
       .edit = [](Call& c) { height(c).dilation = width(c).dilation = 1; }},
      {.name = "window-geometry/pointwise-path-ignores-padding",
       .when =
           [](const Call& c) {
             return c.has_kernel(1, 1) && !c.layer.is_strided() && c.layer.inputs() % 4 == 0;
           },
       .edit = [](Call& c) { height(c).pad_begin = width(c).pad_begin = 0; }},
      {.name = "window-geometry/negative-same-padding",
       .when =
           [](const Call& c) {
             return c.is(QC_CONV) && !c.layer.is_padded() &&
                    c.layer.w().stride > c.layer.w().kernel + 1;
           },
       .edit =
           [](Call& c) {
             Extent& w = width(c);
             w.pad_begin = std::min<int64_t>(
                               (w.out - 1) * w.stride + (w.kernel - 1) * w.dilation + 1 - w.in, 0) /
                           2;
           }},
      {.name = "window-geometry/pad-limited-to-the-image",
       .when =
           [](const Call& c) {
             return c.is(QC_CONV) && c.layer.h().pad_begin > c.layer.h().in + 1;
           },
       .edit = [](Call& c) { height(c).pad_begin = height(c).in + 1; }},
      {.name = "window-geometry/transposed-pad-rounded-to-stride",
       .when =
           [](const Call& c) {
             return c.layer.transposed && c.layer.h().in >= 2 &&
                    c.layer.h().pad_begin > c.layer.h().stride;
           },
       .edit = [](Call& c) { height(c).pad_begin -= height(c).pad_begin % height(c).stride; }},
      // On one channel or tap, this looks like a dropped tail.
      {.name = "unmodelled/whole-sum-lost",
       .when =
           [](const Call& c) {
             return c.is(QC_CONV) && c.layer.is_padded() && c.layer.w().stride > c.layer.w().kernel;
           },
       .error = [](const Site& s) { return -s.sum_from(0); }},
      {.name = "unmodelled/rgb-stem-last-column",
       .when =
           [](const Call& c) {
             return c.has_kernel(7, 7) && c.layer.inputs() == 3 && c.layer.w().stride == 2 &&
                    c.layer.w().in % 2 == 1;
           },
       .error =
           [](const Site& s) {
             return (s.row + 1) % s.call.layer.w().out == 0 ? -s.centered(3 * 24) : 0;
           }},

      {.name = "operand-order/transposed-channel-axes",
       .when =
           [](const Call& c) {
             return c.layer.transposed && c.layer.groups == 1 &&
                    c.layer.group_inputs != c.layer.group_outputs;
           },
       .edit =
           [](Call& c) {
             rearrange_weights(c, [&](int64_t o, int64_t tap, int64_t i) {
               return (i * c.layer.taps() + tap) * c.layer.outputs() + o;
             });
           }},
      {.name = "operand-order/unflipped-1d-transposed",
       .when =
           [](const Call& c) {
             return c.layer.transposed && c.layer.rank == 1 && c.layer.groups > 1;
           },
       .edit =
           [](Call& c) {
             const Layer& l = c.layer;
             rearrange_weights(c, [&](int64_t o, int64_t tap, int64_t i) {
               return ((o + 1) * l.taps() - 1 - tap) * l.group_inputs + i;
             });
           }},
      {.name = "operand-order/first-image-in-5x5-path",
       .when =
           [](const Call& c) {
             return c.has_kernel(5, 5) && c.layer.groups == 1 && c.layer.inputs() % 4 == 0;
           },
       .edit =
           [](Call& c) {
             const int64_t image = c.layer.in_pixels() * c.layer.inputs();
             for (int64_t i = image; i < std::ssize(c.input); ++i) c.input[i] = c.input[i % image];
           }},
      {.name = "operand-order/two-groups-taken-for-dense",
       .when =
           [](const Call& c) {
             return c.layer.groups == 2 && c.layer.group_inputs == 1 && c.layer.group_outputs > 1;
           },
       .edit =
           [](Call& c) {
             for (size_t i = 1; i < c.input.size(); i += 2) c.input[i] = c.input[i - 1];
           }},
      {.name = "unmodelled/packed-for-wider-vectors",
       .when =
           [](const Call& c) {
             return c.layer.groups == 1 && c.layer.outputs() % 32 == 0 && c.layer.depth() % 8 == 4;
           },
       .edit =
           [](Call& c) {
             const Layer& l = c.layer;
             rearrange_weights(c, [&](int64_t o, int64_t tap, int64_t i) {
               return ((o ^ 8) * l.taps() + tap) * l.group_inputs + i;
             });
           }},

      {.name = "unwritten-outputs/odd-group",
       .when =
           [](const Call& c) {
             return c.has_kernel(3, 3) && c.layer.group_inputs == 4 && c.layer.group_outputs == 4 &&
                    c.layer.groups % 2 == 1 && c.layer.groups > 1;
           },
       .skips = [](const Site& s) { return s.channel >= s.call.layer.outputs() - 4; }},
      {.name = "unwritten-outputs/output-padding-rows",
       .when = [](const Call& c) { return c.layer.h().output_padding > c.layer.h().pad_end; },
       .skips =
           [](const Site& s) {
             const Layer& l = s.call.layer;
             return s.row / l.w().out % l.h().out == l.h().out - 1;
           }},
      {.name = "unwritten-outputs/fewer-rows-than-threads",
       .when =
           [](const Call& c) { return c.layer.rows() > 1 && c.layer.rows() < c.problem.threads; },
       .skips = [](const Site& s) { return s.row > 0; }},
      {.name = "unwritten-outputs/rows-past-a-block-of-256",
       .when = [](const Call& c) { return c.is(QC_FULLY_CONNECTED) && c.layer.rows() > 256; },
       .skips = [](const Site& s) { return s.row >= s.call.layer.rows() / 256 * 256; }},
      {.name = "unmodelled/rank-4-fc-stride",
       .when =
           [](const Call& c) {
             return c.is(QC_FULLY_CONNECTED) && c.input_tensor().rank == 4 &&
                    c.input_tensor().shape[1] > 1;
           },
       .edit =
           [](Call& c) {
             if (!c.input.empty())
               std::rotate(c.input.begin(), c.input.end() - c.layer.inputs(), c.input.end());
           }},
  };
}

}  // namespace quantcheck::kernels::planted
