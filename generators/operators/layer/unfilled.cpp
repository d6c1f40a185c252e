// Turns a layer's shape into a case that has everything but its data.
#include <algorithm>

#include "generators/edits/setters.h"
#include "generators/operators/layer/number_formats.h"
#include "generators/operators/layer/parts.h"
#include "generators/operators/layer/shapes.h"
#include "generators/values/scales.h"
#include "oracle/formats/encoding.h"
#include "oracle/formats/quantizer.h"
#include "oracle/layout.h"
#include "oracle/operators/form.h"

namespace quantcheck {
namespace {

void draw_weight_parameters(Random& random, const Choices& choices, bool power_of_two, Case& test) {
  int64_t count = 1;
  if (choices.granularity == Granularity::group) count = test.groups;
  if (choices.granularity == Granularity::channel) count = test.output_channels();
  const ZeroPoint style = choices.preserve_sparsity ? ZeroPoint::middle : choices.weight_zero;
  Tensor& weights = test.weights;
  weights.block = choices.blocks.size;
  if (weights.block > 0) count = test.output_channels() * weights.blocks_per_row();
  weights.scale.assign(count, draw_scale(random, -9, 2, power_of_two));
  weights.zero_point.assign(count, draw_zero_point(random, style, weights.dtype));
  const bool one_zero_point = random.chance(0.15);
  const bool starts_symmetric = random.chance(0.1);
  for (int64_t i = 1; i < count; ++i) {
    // The scales stay near enough to each other that one output scale shows every channel.
    weights.scale[i] *= draw_scale(random, -1.5, 1.5, power_of_two);
    if (!one_zero_point) weights.zero_point[i] = draw_zero_point(random, style, weights.dtype);
  }
  // Kernels take a short cut when the weights are symmetric, and some look at the first entry only.
  if (count > 1 && starts_symmetric && style == ZeroPoint::any) weights.zero_point[0] = 0;
  weights.scale_type = choices.scales;
  if (choices.encoding != Encoding::none) {
    set_encoding(weights, choices.encoding);
    std::ranges::fill(weights.zero_point, info_of(choices.encoding).zero_point);
  }
  finish_scales(random, is_half(choices.input) || choices.sums == Sums::f16, choices.signs,
                choices.offsets, power_of_two, weights);
}

// Gives the input its blocks, if it has any. Their scales are data, so they are drawn later.
void draw_input_blocks(Random& random, const Choices& choices, Case& test) {
  Tensor& input = test.input();
  const int64_t usual = usual_input_block(test.weights);
  if (is_float(input.dtype) && choices.input_block != usual) input.block = choices.input_block;
  if (choices.input_scales == InputScales::tensor) return;
  input.block = choices.input_block > 0 ? choices.input_block : usual;
  if (choices.input_scales == InputScales::row) input.block = kWholeRow;
  if (choices.pairs_input) set_encoding(input, info_of(choices.encoding).input);
  input.scale.assign(element_count(input.block_grid()), 1);
  input.zero_point.assign(input.scale.size(), 0);
  if (choices.pairs_input) return;
  for (int32_t& zero : input.zero_point)
    zero = draw_zero_point(random, choices.input_zero, input.dtype);
}

// Draws a gap of a few elements, a gap that aligns the stride, or a gap as if the rows were a slice
// of a wider tensor.
int64_t draw_gap(Random& random, int64_t row) {
  const auto tile = random.pick<int64_t>({4, 8, 16, 32, 64});
  return random.weighted<int64_t>({{25, 0},
                                   {35, random.between(1, 7)},
                                   {25, tile - row % tile},
                                   {15, std::min<int64_t>(row, 512)}});
}

// Swaps the sizes of two axes. The element count stays the same, which fools a cache that is keyed
// on it. Returns nullopt if the result costs too much, as a long thin image can under a wide window
// or a long stride.
std::optional<Geometry> turned(Geometry geometry) {
  const double most = std::max(4 * effort(geometry), kMostOrdinaryEffort);
  std::swap(geometry.axes[0].size, geometry.axes[1].size);
  fix_geometry(geometry);
  return effort(geometry) <= most ? std::optional(geometry) : std::nullopt;
}

// Draws a call that differs from the last call in at most one respect, so that it is clear which
// value a kernel kept by mistake.
Call draw_earlier_call(Random& random, const Case& test, const Contract& contract) {
  Call call{test.input(), test.output};
  if (contract.reuse_across_shapes &&
      random.chance(contract.reuse_across_parameters ? 0.35 : 0.75)) {
    Geometry geometry = geometry_of(test);
    const int axis = static_cast<int>(random.between(-1, geometry.rank - 1));
    int64_t& extent = axis < 0 ? geometry.batch : geometry.axes[axis].size;
    extent = std::max<int64_t>(extent + random.pick<int64_t>({-3, -1, -1, 1, 1, 2, 4}), 1);
    if (geometry.rank >= 2 && random.chance(0.15))
      geometry = turned(geometry_of(test)).value_or(geometry);
    fix_geometry(geometry);
    if (test.input().shape.size() > 1) set_shape(call.input, geometry.input_shape());
  } else if (contract.reuse_across_parameters && !is_float(call.input.dtype) &&
             call.input.block == 0 && random.chance(0.85)) {
    const float ratio = random.pick({0.5F, 2.0F, 0.75F, 1.25F, 4.0F});
    const int64_t change = random.between(0, is_quantized(test.output.dtype) ? 3 : 1);
    if (change == 0) call.input.scale[0] *= ratio;
    if (change == 1) {
      const ZeroPoint style = random.pick({ZeroPoint::zero, ZeroPoint::any, ZeroPoint::any});
      call.input.zero_point[0] = draw_zero_point(random, style, call.input.dtype);
    }
    if (change == 2 && test.form.activation == Form::Activation::none) call.output.scale = ratio;
    if (change == 3 && !call.output.min) {
      call.output.zero_point = draw_zero_point(random, ZeroPoint::any, call.output.dtype);
    }
  }
  return call;
}

}  // namespace

void add_earlier_calls(Random& random, const Contract& contract, int64_t count, Case& test) {
  for (; count > 0; --count)
    test.earlier_calls.push_back(draw_earlier_call(random, test, contract));
}

Case draw_unfilled_layer(Random& random, const CaseShape& given, const Contract& contract) {
  const CaseShape shape = with_consistent_format(given);
  const Choices& choices = shape.choices;
  Case test;
  test.layout = choices.layout;
  test.threads = choices.threads;
  set_geometry(test, shape.geometry);
  test.quantizer = choices.quantizer;
  test.sums = choices.sums;
  const bool power_of_two = random.chance(is_float(choices.input) ? 0.6 : 0.4);
  Tensor& input = test.input();
  input.dtype = choices.input;
  if (!is_float(input.dtype)) input.scale = {draw_scale(random, -9, 2, power_of_two)};
  input.scale[0] *= static_cast<float>(table_factor(input.dtype));
  input.zero_point = {
      choices.preserve_sparsity ? 0 : draw_zero_point(random, choices.input_zero, input.dtype)};
  test.weights.dtype = choices.weights;
  draw_weight_parameters(random, choices, power_of_two, test);
  draw_input_blocks(random, choices, test);

  test.output.dtype = choices.output;
  if (!is_quantized(choices.output)) {
    test.output.scale.reset();
  } else if (choices.preserve_sparsity && is_8_bit(choices.output)) {
    test.output.zero_point = middle(choices.output);
    test.tolerance = Tolerance::symmetric;
  } else {
    test.output.zero_point = draw_zero_point(random, choices.output_zero, choices.output);
  }
  draw_clamp(random, choices.clamp, test);
  if (choices.bias) test.bias = Bias{test.output.is_accumulator() ? DType::s32 : *choices.bias, {}};
  if (choices.earlier_calls) add_earlier_calls(random, contract, random.chance(0.25) ? 2 : 1, test);
  if (contract.takes_row_strides && has_rows(test) && random.chance(0.35))
    test.gaps = {draw_gap(random, input.shape.back()), draw_gap(random, test.output_channels())};
  if (choices.names_form) {
    test.form.op = other_operator(test).value_or(Form::Operator::none);
    test.form.padding = Form::Padding::same_upper;
  }
  test.form = form_of(test);
  return test;
}

}  // namespace quantcheck
