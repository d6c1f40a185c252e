#include <fbgemm/Fbgemm.h>

#include "confirm.h"

namespace {

using confirm::Axis;
using confirm::Problem;

template <int kRank>
fbgemm::conv_param_t<kRank> conv_of(const Problem& p) {
  std::array<int, kRank> size{};
  std::array<int, kRank> kernel{};
  std::array<int, kRank> stride{};
  std::array<int, size_t{2} * kRank> pads{};
  for (int i = 0; i < kRank; ++i) {
    const Axis& a = p.axes[i];
    std::tie(size[i], kernel[i], stride[i], pads[i], pads[kRank + i]) =
        std::tie(a.size, a.kernel, a.stride, a.pad_begin, a.pad_end);
  }
  return {p.batch,
          p.groups * p.inputs,
          p.channels(),
          size,
          p.groups,
          kernel,
          stride,
          pads,
          fbgemm::array_of_ones<kRank>(),
          {},
          p.transposed};
}

template <int kRank>
confirm::Buffers compute_in(const Problem& last) {
  fbgemm::PackWeightsForConv<kRank> weights(conv_of<kRank>(last), confirm::Buffers(last).weights);
  std::vector<int32_t> offsets(last.channels(), last.depth() * (last.w - last.w_zero));
  const auto call = [&](Problem p) {
    const confirm::Buffers b(p);
    const auto conv = conv_of<kRank>(p);
    if (const auto direct = weights.getPackedWForDirectconv()) {
      direct->col_offsets_with_zero_pt_s8acc32_DirectConvT(conv, &p.w_zero, offsets, p.channels());
    }
    fbgemm::DoNothing<> nothing;
    fbgemm::ReQuantizeOutput<false> stage(nothing, &p.multiplier, p.y_zero, p.x_zero, &p.w_zero,
                                          nullptr, offsets.data(), b.bias, p.channels(), p.groups);
    fbgemm::fbgemmConv(conv, b.input, weights, b.output,
                       confirm::guarded<int32_t>(p.output_count(), 0), stage, 0, 1);
    return b;
  };
  if (last.earlier_width != 0) {
    Problem earlier = last;
    earlier.axes.back().size = last.earlier_width;
    call(earlier);
  }
  return call(last);
}

Problem direct(Problem p) {
  p.transposed = true;
  p.inputs = p.outputs = 8;
  return p;
}

}  // namespace

int main(int argc, char** argv) {
  constexpr Axis kSame3{4, 3, 1, 1, 1};
  constexpr Axis kSame7{4, 7, 1, 3, 3};
  const std::map<std::string, confirm::Fault> faults{
      {"requantizer-overflow",
       {{.axes = {{}, {}}, .bias = 1 << 30, .multiplier = 4},
        [](Problem& p) { p.multiplier = 1; }}},
      {"directconv-second-image",
       {direct({.axes = {{1, 2}, {}}, .batch = 2}), [](Problem& p) { p.batch = 1; }}},
      {"directconv-height-stride",
       {direct({.axes = {{2, 2, 2}, {}}}), [](Problem& p) { p.axes[0].stride = 1; }}},
      {"directconv-end-padding",
       {direct({.axes = {{1, 2, 1, 0, 1}, {}}}), [](Problem& p) { p.axes[0].pad_end = 0; }}},
      {"directconv-stale-offsets",
       {direct({.axes = {{1, 2}, {2, 2}}, .x = 2, .x_zero = 1, .earlier_width = 3}),
        [](Problem& p) { p.earlier_width = 2; }}},
      {"groupwise-leftover-groups",
       {{.axes = {kSame3, kSame3}, .groups = 5, .inputs = 4, .outputs = 4},
        [](Problem& p) { p.groups = 4; }}},
      {"groupwise-bias-over-read",
       {{.isa = "avx512",
         .axes = {kSame3, kSame3},
         .groups = 2,
         .inputs = 8,
         .outputs = 8,
         .bias = 1},
        [](Problem& p) { p.bias = 0; }}},
      {"stem-end-padding",
       {{.axes = {{1, 1, 2}, {1, 1, 2, 0, 2}}, .inputs = 3}, [](Problem& p) { p.inputs = 4; }}},
      // 384 rows fill a block on every instruction set.
      {"stem-deep-window",
       {{.axes = {{32, 41, 2, 20, 20}, {48, 41, 2, 20, 20}}, .inputs = 3, .multiplier = 0x1p-6F},
        [](Problem& p) { p.inputs = 4; }}},
      {"depthwise-3d-small-output",
       {{.axes = {kSame3, {1, 5, 1, 2, 2}, {1, 5, 1, 2, 2}}, .groups = 8},
        [](Problem& p) { p.axes[1].size = p.axes[2].size = 4; }}},
      {"depthwise-narrow-row-sum",
       {{.axes = {kSame3, kSame7, kSame7},
         .groups = 8,
         .x = 255,
         .x_zero = 255,
         .w = 0,
         .w_zero = 1,
         .multiplier = 0x1p-6F,
         .y_zero = 128},
        [](Problem& p) { p.x = p.x_zero = 200; }}}};
  return confirm::run(argc, argv, faults, [](const Problem& p) {
    return p.axes.size() == 2 ? compute_in<2>(p) : compute_in<3>(p);
  });
}
