// Planted bugs in summing, scaling, rounding and clamping.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/planted/fault.h"

namespace quantcheck::kernels::planted {
namespace {

int64_t pair_saturation(const Site& s) {
  const int32_t shift = s.call.is_signed() ? 128 : 0;
  int64_t error = 0;
  for (size_t k = 0; k + 1 < s.patch.size(); k += 2) {
    const int32_t pair =
        (s.patch[k] + shift) * s.weight(k) + (s.patch[k + 1] + shift) * s.weight(k + 1);
    error += std::clamp(pair, INT16_MIN, INT16_MAX) - pair;
  }
  return error;
}

auto rounded_by(qc_rounding model) {
  return [model](const Site& s, int32_t sum) {
    return s.call.finish(round_as(model, sum, s.call.multiplier(s.channel)));
  };
}

double exact_steps(const Site& s, int32_t sum) { return sum * s.call.multiplier(s.channel); }

}  // namespace

Faults arithmetic_faults() {
  return {
      {.name = "int16-pair-saturation/fc-from-16-channels",
       .when =
           [](const Call& c) {
             return c.is(QC_FULLY_CONNECTED) && c.has_signed_weights() && c.layer.depth() >= 16;
           },
       .error = pair_saturation},
      {.name = "int16-pair-saturation/signed-depthwise-3x3",
       .when =
           [](const Call& c) {
             return c.has_kernel(3, 3) && c.layer.is_depthwise() && c.is_signed() &&
                    c.has_signed_weights();
           },
       .error = pair_saturation},
      {.name = "halved-weights/signed-strided",
       .when =
           [](const Call& c) {
             return c.is(QC_CONV) && c.is_signed() && c.has_signed_weights() &&
                    c.layer.is_strided();
           },
       .edit =
           [](Call& c) {
             for (int16_t& w : c.weights) w = static_cast<int16_t>(2 * std::rint(w / 2.0));
           }},
      {.name = "narrow-accumulator/depthwise-5x5",
       .when = [](const Call& c) { return c.has_kernel(5, 5) && c.layer.group_inputs == 1; },
       .error = [](const Site& s) { return static_cast<int16_t>(s.sum_from(0)) - s.sum_from(0); }},
      {.name = "narrow-accumulator/two-products-of-minus-128",
       .when =
           [](const Call& c) {
             return c.is_signed() && c.has_signed_weights() && c.layer.group_inputs % 8 == 0;
           },
       .error =
           [](const Site& s) {
             int64_t error = 0;
             for (size_t k = 0; k < s.patch.size(); k += 2) {
               if (s.patch[k] * s.weight(k) + s.patch[k + 1] * s.weight(k + 1) > INT16_MAX)
                 error -= 1 << 16;
             }
             return error;
           }},
      {.name = "unmodelled/winograd-transform-overflow",
       .when =
           [](const Call& c) {
             return c.has_kernel(3, 3) && !c.layer.is_strided() && c.layer.groups == 1 &&
                    c.has_signed_weights();
           },
       .error =
           [](const Site& s) {
             int32_t transformed = 0;
             for (size_t k = 0; k < s.patch.size(); k += s.call.layer.group_inputs)
               transformed += 32 * s.weight(k);
             return int64_t{static_cast<int16_t>(transformed) - transformed} *
                    (s.patch[0] - s.call.input_zero) / 32;
           }},
      {.name = "narrow-row-sum/depth-over-128",
       .when = [](const Call& c) { return c.is(QC_CONV) && !c.is_signed(); },
       .error =
           [](const Site& s) {
             const int64_t sum = std::accumulate(s.patch.begin(), s.patch.end(), int64_t{0});
             return (sum - static_cast<int16_t>(sum)) * s.call.weight_zero[s.channel];
           }},
      {.name = "accumulator-offset/odd-depth-past-64",
       .when =
           [](const Call& c) {
             return c.requantizes && c.layer.depth() > 64 && c.layer.depth() % 2 == 1;
           },
       .error = [](const Site&) { return 1; }},
      {.name = "accumulator-offset/depth-past-1024",
       .when = [](const Call& c) { return c.requantizes && c.layer.depth() > 1024; },
       .error = [](const Site&) { return -1; }},
      {.name = "float32-accumulator/conv-to-s32",
       .when = [](const Call& c) { return c.is(QC_CONV) && c.output_type == QC_S32; },
       .value = [](const Site& s, int32_t sum) { return s.call.finish(static_cast<float>(sum)); }},
      {.name = "dropped-tail/last-of-4n-plus-3",
       .when =
           [](const Call& c) {
             return c.is(QC_FULLY_CONNECTED) && c.layer.depth() > 16 && c.layer.depth() % 4 == 3;
           },
       .error = [](const Site& s) { return -s.sum_from(s.patch.size() - 1); }},
      {.name = "dropped-tail/single-row",
       .when = [](const Call& c) { return c.layer.rows() == 1 && c.layer.depth() > 8; },
       .error = [](const Site& s) { return -s.sum_from(s.patch.size() / 8 * 8); }},
      {.name = "dropped-tail/just-past-512",
       .when = [](const Call& c) { return c.layer.depth() > 512 && c.layer.depth() % 512 < 4; },
       .error = [](const Site& s) { return -s.sum_from(s.patch.size() / 512 * 512); }},
      {.name = "unmodelled/skips-blocks-of-raw-zeros",
       .when =
           [](const Call& c) {
             return c.input_zero != 0 && !c.is_signed() && c.layer.group_inputs % 16 == 0;
           },
       .error =
           [](const Site& s) {
             int64_t error = 0;
             for (size_t k = 0; k < s.patch.size(); k += 16) {
               if (std::ranges::count(s.patch.subspan(k, 16), 0) == 16)
                 error -= s.sum_from(k) - s.sum_from(k + 16);
             }
             return error;
           }},
      {.name = "bias/skipped-for-empty-rows",
       .when =
           [](const Call& c) {
             return c.is(QC_FULLY_CONNECTED) && c.layer.depth() >= 32 && c.layer.rows() > 1;
           },
       .error =
           [](const Site& s) {
             const bool empty =
                 std::ranges::count(s.patch, s.call.input_zero) == std::ssize(s.patch);
             return empty ? -int64_t{s.call.bias[s.channel]} : 0;
           }},

      {.name = "rounding/twice-in-depthwise",
       .when =
           [](const Call& c) {
             return c.requantizes_exactly() && c.layer.is_depthwise() && c.layer.groups >= 8;
           },
       .value = rounded_by(QC_ROUND_FIXED_DOUBLE)},
      {.name = "rounding/ties-up-in-transposed",
       .when =
           [](const Call& c) {
             return c.requantizes_exactly() && c.layer.transposed && c.layer.is_strided();
           },
       .value = rounded_by(QC_ROUND_FIXED_HALF_UP)},
      {.name = "rounding/zero-point-first",
       .when =
           [](const Call& c) {
             return c.requantizes_exactly() && c.is(QC_FULLY_CONNECTED) && c.output_zero % 2 != 0;
           },
       .value =
           [](const Site& s, int32_t sum) {
             return s.call.finish(std::rint(exact_steps(s, sum) + s.call.output_zero) -
                                  s.call.output_zero);
           }},
      {.name = "rounding/scalar-tail-ties-away",
       .when = [](const Call& c) { return c.requantizes_exactly() && c.layer.group_outputs > 16; },
       .value =
           [](const Site& s, int32_t sum) {
             return s.in_channel_tail(16) ? rounded_by(QC_ROUND_F32_HALF_AWAY)(s, sum)
                                          : s.call.result(sum, s.channel);
           }},
      {.name = "rounding/truncates-multiplier-over-1",
       .when =
           [](const Call& c) {
             return c.requantizes_exactly() && !c.is_per_channel() && c.multiplier(0) > 1 &&
                    c.multiplier(0) < 2;
           },
       .value = [](const Site& s,
                   int32_t sum) { return s.call.finish(std::trunc(exact_steps(s, sum))); }},
      {.name = "unmodelled/multiplier-of-15-bits",
       .when =
           [](const Call& c) {
             return c.requantizes_exactly() && c.is(QC_CONV) && c.is_per_channel();
           },
       .edit =
           [](Call& c) {
             for (float& scale : c.weight_scale) {
               const int exponent = std::ilogb(scale) - 14;
               scale = std::ldexp(std::trunc(std::ldexp(scale, -exponent)), exponent);
             }
           }},
      {.name = "unmodelled/multiplier-capped-at-256",
       .when =
           [](const Call& c) {
             return c.requantizes && !c.is_per_channel() && c.multiplier(0) >= 256;
           },
       .edit = [](Call& c) { c.output_scale *= static_cast<float>(c.multiplier(0) / 100); }},
      {.name = "unmodelled/tiny-multiplier-flushed",
       .when = [](const Call& c) { return c.requantizes && c.multiplier(0) < 0x1p-22; },
       .value = [](const Site& s, int32_t) { return s.call.finish(0); }},
      {.name = "unmodelled/multiplier-of-exactly-1",
       .when =
           [](const Call& c) {
             return c.requantizes && !c.is_per_channel() && c.multiplier(0) == 1;
           },
       .value = [](const Site& s,
                   int32_t sum) { return s.call.finish(-s.call.scale(sum, s.channel)); }},
      {.name = "requantizer-overflow/float-to-int",
       .when = &Call::requantizes_exactly,
       .value =
           [](const Site& s, int32_t sum) {
             return exact_steps(s, sum) >= 0x1p31 ? s.call.output_min
                                                  : s.call.result(sum, s.channel);
           }},
      {.name = "requantizer-overflow/packs-through-int16",
       .when =
           [](const Call& c) { return c.requantizes_exactly() && c.is(QC_CONV) && c.is_signed(); },
       .value =
           [](const Site& s, int32_t sum) {
             const double steps = s.call.scale(sum, s.channel) + s.call.output_zero;
             return s.call.finish(static_cast<int16_t>(static_cast<int64_t>(steps)) -
                                  s.call.output_zero);
           }},

      {.name = "clamp/never-minus-128",
       .when =
           [](const Call& c) {
             return c.output_type == QC_S8 && c.is(QC_CONV) && c.layer.taps() == 1;
           },
       .edit =
           [](Call& c) { c.output_min = std::min(std::max(c.output_min, -127), c.output_max); }},
      {.name = "clamp/relu-at-stored-zero",
       .when =
           [](const Call& c) {
             return c.requantizes && c.output_min == c.output_zero && c.output_max > 0 &&
                    c.layer.groups > 1;
           },
       .edit = [](Call& c) { c.output_min = 0; }},
      {.name = "clamp/no-upper-bound-in-tail",
       .when = [](const Call& c) { return c.requantizes && c.layer.group_outputs > 8; },
       .value =
           [](const Site& s, int32_t sum) {
             const double value = s.call.scale(sum, s.channel) + s.call.output_zero;
             const int32_t top =
                 s.in_channel_tail(8) ? highest_of(s.call.output_type) : s.call.output_max;
             return std::clamp<double>(value, s.call.output_min, top);
           }},
      {.name = "clamp/ignored-for-an-empty-range",
       .when = [](const Call& c) { return c.requantizes && c.output_max - c.output_min < 3; },
       .edit =
           [](Call& c) {
             c.output_min = lowest_of(c.output_type);
             c.output_max = highest_of(c.output_type);
           }},
  };
}

}  // namespace quantcheck::kernels::planted
