// These hypotheses model kernels that quantize their input wrongly, or that misread the parameters
// of an input which is already quantized.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "oracle/formats/quantizer.h"
#include "properties/triage/hypothesis.h"

namespace quantcheck {
namespace {

// Float32 arithmetic may put a value that is this near a whole or a half step on either side.
constexpr double kNearStep = 0x1p-10;

// A Rule gives the lowest and the highest number of steps that a wrong quantizer may turn a value
// into. `steps` is that value, and `top` is the value of the last code.
using Rule = Interval (*)(double steps, double top, int32_t codes);

// The model's sums are those of the middle of each interval, and its bounds grow by the rest.
Model model_of_quantizer(Rule rule, bool keeps_losses) {
  return model_of_reference([=](const Case& test, Reference& reference) {
    const QuantizerInfo& info = info_of(test.quantizer);
    // The step of a quantizer that clips is not known.
    if (test.quantizer == Quantizer::none || info.clips) return false;
    Case middle = test;
    middle.quantizer = Quantizer::none;
    middle.input().dtype = DType::f32;
    middle.input().block = 0;
    Case doubt = middle;
    for (const QuantizerRun& run : quantizer_runs(test, test.input())) {
      const double step = run.step > 0 ? run.step : 1;
      const double zero = info.is_symmetric ? 0 : std::floor(-run.low / step + 0.5 + kNearStep);
      for (size_t i = run.begin; i < run.end; ++i) {
        const Interval codes = rule(test.input().value(i) / step, info.steps - zero,
                                    info.is_symmetric ? 256 : info.steps + 1);
        middle.input().set_value(i, (codes.low + codes.high) / 2 * step);
        const double rounded_step = std::abs(round_to(info.step_type, step) - step);
        doubt.input().set_value(
            i, (codes.high - codes.low) / 2 * step + std::abs(codes.high) * rounded_step);
      }
    }
    const Reference imagined = reference_of(middle);
    reference.sums = imagined.sums;
    if (keeps_losses) return true;
    // With weights of 1, this gives the sum of the doubts. No weight is larger than `largest`.
    double largest = 0;
    test.weights.for_each_run([&](size_t index, size_t begin, size_t end) {
      for (size_t i = begin; i < end; ++i)
        largest = std::max(largest, std::abs(test.weights.real(i, index)));
    });
    doubt.weights = {.dtype = DType::u8,
                     .shape = test.weights.shape,
                     .data = std::vector(test.weights.data.size(), 1)};
    const Values doubts = reference_of(doubt).sums;
    for (size_t i = 0; i < doubts.size(); ++i)
      reference.bounds[i] = imagined.bounds[i] + doubts[i] * largest;
    return true;
  });
}

void add_quantizers(Hypotheses& all) {
  const auto add = [&](std::string what, Rule rule, bool keeps_losses = false) {
    all.push_back({Cause::quantizer, std::move(what), model_of_quantizer(rule, keeps_losses)});
  };
  add("the quantizer rounds toward zero", [](double steps, double, int32_t) -> Interval {
    constexpr double kNudge = 0x1p-6;  // A kernel may add a little, to keep whole steps whole.
    return {std::trunc(steps - (steps < 0 ? kNudge : kNearStep)),
            std::trunc(steps + (steps > 0 ? kNudge : kNearStep))};
  });
  add("the quantizer adds a half and rounds toward zero, which is wrong for negative values",
      [](double steps, double, int32_t) -> Interval {
        return {std::trunc(steps + 0.5 - kNearStep), std::trunc(steps + 0.5 + kNearStep)};
      });
  add("the quantizer rounds down", [](double steps, double, int32_t) -> Interval {
    return {std::floor(steps - (steps == 0 ? 0 : kNearStep)), std::floor(steps + kNearStep)};
  });
  add(
      "the quantizer does not clamp, so a code past the last one wraps around",
      [](double steps, double top, int32_t codes) -> Interval {
        const double wrapped = steps + 0.5 + kNearStep >= top + 1 ? steps - codes : steps;
        return {wrapped, wrapped};
      },
      /*keeps_losses=*/true);
}

void add_input_parameters(Hypotheses& all) {
  const auto add = [&](Cause cause, std::string what, const std::function<void(Tensor&)>& edit) {
    all.push_back({cause, std::move(what), model_of_case([=](Case& test) {
                     if (test.input().has_block_scales()) edit(test.input());
                     return test.input().has_block_scales();
                   })});
  };
  add(Cause::lost_sign, "a scale of the input is read without its sign", [](Tensor& x) {
    for (float& scale : x.scale) scale = std::abs(scale);
  });
  // `source(index, blocks in a row)` is the index of the parameters that the kernel uses.
  const auto add_misindexed = [&](bool is_in_row, std::string_view whose,
                                  int64_t (*source)(int64_t, int64_t)) {
    const auto reindex = [=](const Tensor& x, auto& list) {
      const auto old = list;
      for (int64_t i = 0; i < std::ssize(old); ++i) list[i] = old[source(i, x.blocks_per_row())];
    };
    add(is_in_row ? Cause::block_index : Cause::scale,
        fmt::format("the input uses the scale {}", whose), [=](Tensor& x) { reindex(x, x.scale); });
    add(is_in_row ? Cause::block_index : Cause::zero_point,
        fmt::format("the input uses the zero point {}", whose),
        [=](Tensor& x) { reindex(x, x.zero_point); });
  };
  add_misindexed(false, "of its first row", [](int64_t i, int64_t blocks) { return i % blocks; });
  add_misindexed(false, "of the row before",
                 [](int64_t i, int64_t blocks) { return i < blocks ? i : i - blocks; });
  add_misindexed(true, "of its row's first block",
                 [](int64_t i, int64_t blocks) { return i - i % blocks; });
  add_misindexed(true, "of the block before",
                 [](int64_t i, int64_t blocks) { return i % blocks == 0 ? i : i - 1; });
}

}  // namespace

void add_input_hypotheses(Hypotheses& all) {
  add_quantizers(all);
  add_input_parameters(all);
}

}  // namespace quantcheck
