// Planted bugs that use the wrong zero point, scale or bias.
#include <algorithm>

#include "kernels/planted/fault.h"

namespace quantcheck::kernels::planted {
namespace {

int64_t without_input_zero_point(const Site& s) {
  int64_t error = 0;
  for (size_t k = 0; k < s.patch.size(); ++k)
    error += int64_t{s.call.input_zero} * (s.weight(k) - s.call.weight_zero[s.channel]);
  return error;
}

}  // namespace

Faults parameter_faults() {
  return {
      {.name = "padding-value/zero-in-3d",
       .when = [](const Call& c) { return c.is(QC_CONV) && c.layer.rank == 3; },
       .edit = [](Call& c) { c.padding = 0; }},
      {.name = "padding-value/zero-when-dilated",
       .when =
           [](const Call& c) {
             return c.is(QC_CONV) && c.layer.is_dilated() && c.layer.is_depthwise();
           },
       .edit = [](Call& c) { c.padding = 0; }},
      {.name = "padding-value/sign-compensation-skips-it",
       .when =
           [](const Call& c) {
             return c.is(QC_CONV) && c.is_signed() && c.layer.groups > 1 &&
                    c.layer.group_inputs % 4 == 0;
           },
       .edit = [](Call& c) { c.padding -= 128; }},
      {.name = "padding-value/output-zero-point-in-holes",
       .when =
           [](const Call& c) {
             return c.layer.transposed && c.requantizes && c.layer.w().stride > c.layer.w().kernel;
           },
       .edit = [](Call& c) { c.padding = c.output_zero; }},
      {.name = "zero-point/cross-term-dropped",
       .when = [](const Call& c) { return c.is(QC_FULLY_CONNECTED) && c.input_tensor().rank > 2; },
       .error =
           [](const Site& s) {
             return -std::ssize(s.patch) * s.call.input_zero * s.call.weight_zero[s.channel];
           }},
      {.name = "zero-point/weights-negated-in-nchw",
       .when =
           [](const Call& c) {
             return c.layer.channels_first && c.layer.groups > 1 && c.is_signed();
           },
       .edit =
           [](Call& c) {
             for (int32_t& zero : c.weight_zero) zero = -zero;
           }},
      {.name = "zero-point/dropped-in-row-tail",
       .when =
           [](const Call& c) {
             return c.layer.rows() > 6 && c.layer.rows() % 6 == 5 && c.layer.taps() == 1;
           },
       .error =
           [](const Site& s) {
             return s.row >= s.call.layer.rows() / 6 * 6 ? without_input_zero_point(s) : 0;
           }},
      {.name = "zero-point/dropped-at-255",
       .when = [](const Call& c) { return c.input_zero == 255 && c.is(QC_CONV); },
       .error = without_input_zero_point},
      {.name = "zero-point/symmetric-if-the-first-is",
       .when = [](const Call& c) { return c.is_per_channel() && c.weight_zero[0] == 0; },
       .edit = [](Call& c) { std::ranges::fill(c.weight_zero, 0); }},
      {.name = "zero-point/per-group-read-as-per-tensor",
       .when =
           [](const Call& c) {
             return c.problem.weights->qparam_count == c.layer.groups && c.layer.group_outputs > 1;
           },
       .edit = [](Call& c) { reindex(c.weight_zero, [](int64_t) { return 0; }); }},
      {.name = "zero-point/offsets-not-ready-for-other-threads",
       .when =
           [](const Call& c) {
             return c.problem.threads > 2 && c.first == nullptr && c.layer.rows() >= 16;
           },
       .error =
           [](const Site& s) {
             return s.row >= s.call.layer.rows() / 2 ? without_input_zero_point(s) : 0;
           }},

      {.name = "scale/indexed-within-the-group",
       .when =
           [](const Call& c) {
             return c.layer.groups > 1 && c.layer.group_outputs > 1 && c.layer.group_inputs > 1;
           },
       .edit =
           [](Call& c) {
             reindex(c.weight_scale, [&](int64_t i) { return i % c.layer.group_outputs; });
           }},
      {.name = "scale/ignores-the-depth-multiplier",
       .when =
           [](const Call& c) {
             return c.layer.group_inputs == 1 && c.layer.group_outputs == 3 && c.layer.groups > 1;
           },
       .edit = [](Call& c) { reindex(c.weight_scale, [](int64_t i) { return i / 3; }); }},
      {.name = "scale/wraps-after-256-channels",
       .when = [](const Call& c) { return c.layer.outputs() > 256; },
       .edit = [](Call& c) { reindex(c.weight_scale, [](int64_t i) { return i % 256; }); }},
      {.name = "bias/dropped-in-channel-tail",
       .when =
           [](const Call& c) {
             return c.layer.group_outputs > 16 && c.layer.group_outputs % 16 == 1;
           },
       .error =
           [](const Site& s) {
             return s.in_channel_tail(16) ? -int64_t{s.call.bias[s.channel]} : 0;
           }},
      {.name = "bias/added-per-depth-block",
       .when =
           [](const Call& c) {
             return c.layer.depth() > 256 && c.layer.depth() <= 512 && c.layer.rows() > 4;
           },
       .error = [](const Site& s) { return s.call.bias[s.channel]; }},
      {.name = "bias/cut-to-16-bits",
       .when = [](const Call& c) { return c.layer.is_depthwise() && c.layer.groups > 1; },
       .edit =
           [](Call& c) {
             for (int32_t& bias : c.bias) bias = static_cast<int16_t>(bias);
           }},
      {.name = "unmodelled/float-bias-near-2-to-the-31",
       .when = [](const Call& c) { return !c.float_bias.empty(); },
       .edit =
           [](Call& c) {
             for (size_t i = 0; i < c.float_bias.size(); ++i) {
               if (c.float_bias[i] / c.input_scale / c.weight_scale[i] >= 0x1p30F)
                 c.float_bias[i] = -c.float_bias[i];
             }
           }},
      {.name = "zero-point/folded-into-an-absent-bias",
       .when =
           [](const Call& c) {
             return c.problem.bias == nullptr && c.has_kernel(1, 1) && c.layer.groups == 1;
           },
       .error = without_input_zero_point},

      {.name = "stale-parameter/padding-buffer",
       .when = [](const Call& c) { return c.first != nullptr && c.is(QC_CONV); },
       .edit = [](Call& c) { c.padding = c.first->input_zero; }},
      {.name = "stale-parameter/output-scale",
       .when = [](const Call& c) { return c.first != nullptr && c.is(QC_FULLY_CONNECTED); },
       .edit = [](Call& c) { c.output_scale = c.first->output_scale; }},
      {.name = "stale-parameter/input-pointer",
       .when =
           [](const Call& c) {
             return c.first != nullptr && c.layer.transposed &&
                    c.first->input.size() == c.input.size() && c.first->layer.axes == c.layer.axes;
           },
       .edit = [](Call& c) { c.input = c.first->input; }},
      {.name = "unwritten-outputs/stale-batch",
       .when =
           [](const Call& c) {
             return c.first != nullptr && c.is(QC_CONV) && c.first->layer.batch < c.layer.batch;
           },
       .skips =
           [](const Site& s) {
             return s.row >= s.call.first->layer.batch * s.call.layer.out_pixels();
           }},
  };
}

}  // namespace quantcheck::kernels::planted
