#include "generators/case_shape.h"

#include <algorithm>
#include <tuple>

#include "generators/operators/layer/number_formats.h"
#include "generators/operators/layer/shapes.h"
#include "oracle/layout.h"
#include "oracle/operators/form.h"

namespace quantcheck {
namespace {

void draw_types(Random& random, Choices& choices) {
  using enum DType;
  using Types = std::tuple<DType, DType, DType>;
  std::tie(choices.input, choices.weights, choices.output) =
      random.weighted<Types>({{28, {u8, s8, u8}},
                              {24, {s8, s8, s8}},
                              {16, {u8, u8, u8}},
                              {4, {u8, s8, s8}},
                              {3, {s8, s8, u8}},
                              {6, {u8, s8, s32}},
                              {5, {s8, s8, s32}},
                              {3, {u8, u8, s32}},
                              {3, {u8, s8, f32}},
                              {2, {s8, s8, f32}},
                              {1, {u8, u8, f32}},
                              {1, {u8, u8, s8}},
                              {1, {s8, u8, u8}},
                              {1, {s8, u8, s8}},
                              {1, {s8, u8, s32}},
                              {1, {s8, u8, f32}}});
}

ZeroPoint draw_zero_style(Random& random, int zero_weight) {
  using enum ZeroPoint;
  return random.weighted<ZeroPoint>({{zero_weight, zero}, {10, middle}, {12, edge}, {50, any}});
}

int draw_rank(Random& random, Op op) {
  if (op == Op::fully_connected) return random.weighted<int>({{70, 0}, {20, 1}, {7, 2}, {3, 3}});
  return random.weighted<int>({{15, 1}, {68, 2}, {17, 3}});
}

template <auto... members>
void take(const Choices& donor, Choices& choices) {
  // A sparse recipe ignores the zero point styles, so it would hide a change to them.
  choices.preserve_sparsity = donor.preserve_sparsity;
  ((choices.*members = donor.*members), ...);
}

// The choices that can change apart from the others.
constexpr std::array kChoiceTakers{
    take<&Choices::input, &Choices::weights, &Choices::output, &Choices::scales,
         &Choices::quantizer, &Choices::offsets, &Choices::blocks, &Choices::added_depth>,
    take<&Choices::output>,
    take<&Choices::layout>,
    take<&Choices::bias>,
    take<&Choices::granularity>,
    take<&Choices::input_zero>,
    take<&Choices::weight_zero>,
    take<&Choices::output_zero>,
    take<&Choices::clamp>,
    take<&Choices::threads>,
    take<&Choices::earlier_calls>,
    take<&Choices::names_form>};
// And those that only a kernel with further formats has.
constexpr std::array kFormatTakers{take<&Choices::blocks>,  take<&Choices::added_depth>,
                                   take<&Choices::offsets>, take<&Choices::weights>,
                                   take<&Choices::scales>,  take<&Choices::quantizer>};

float draw_scale(Random& random, bool power_of_two) {
  const double exponent = random.uniform(-9, 2);
  return static_cast<float>(std::exp2(power_of_two ? std::round(exponent) : exponent));
}

void draw_weight_parameters(Random& random, const Choices& choices, bool power_of_two, Case& test) {
  int64_t count = 1;
  if (choices.granularity == Granularity::group) count = test.groups;
  if (choices.granularity == Granularity::channel) count = test.output_channels();
  const ZeroPoint style = choices.preserve_sparsity ? ZeroPoint::middle : choices.weight_zero;
  Tensor& weights = test.weights;
  weights.block = choices.blocks.size;
  if (weights.block > 0) count = test.output_channels() * weights.blocks_per_channel();
  weights.scale.assign(count, draw_scale(random, power_of_two));
  weights.zero_point.assign(count, draw_zero_point(random, style, weights.dtype));
  const bool one_zero_point = random.chance(0.15);
  const bool starts_symmetric = random.chance(0.1);
  for (int64_t i = 1; i < count; ++i) {
    // Near enough to each other that one output scale shows every channel.
    const double exponent = random.uniform(-1.5, 1.5);
    weights.scale[i] *=
        static_cast<float>(std::exp2(power_of_two ? std::round(exponent) : exponent));
    if (!one_zero_point) weights.zero_point[i] = draw_zero_point(random, style, weights.dtype);
  }
  // Kernels take a short cut when the weights are symmetric, and some look at the first entry only.
  if (count > 1 && starts_symmetric && style == ZeroPoint::any) weights.zero_point[0] = 0;
  weights.scale_type = choices.scales;
  if (choices.offsets) draw_offsets(random, power_of_two, weights);
  round_scales(weights);
}

void draw_clamp(Random& random, Clamp clamp, Case& test) {
  Output& output = test.output;
  if (clamp == Clamp::none || (is_float(output.dtype) && !test.has_float_sums())) return;
  if (clamp == Clamp::relu || output.dtype == DType::s32) {
    output.min = output.zero_point;
    return;
  }
  if (clamp != Clamp::range && !test.is_concat()) {
    test.form.activation =
        clamp == Clamp::relu6 ? Form::Activation::relu6 : Form::Activation::relu_n1_to_1;
    output = clamps_of(test.form.activation, output).front();
    return;
  }
  if (is_float(output.dtype)) {
    output.min = random.between(-8, 1);
    output.max = *output.min + random.between(1, 12);
    return;
  }
  const int32_t low = lowest(output.dtype);
  const int32_t high = highest(output.dtype);
  const int64_t margin = random.pick<int64_t>({1, 40, 40, 100, 100, 127})
                         << (bits_of(output.dtype) - 8);
  if (random.chance(0.8)) output.min = low + random.between(1, margin);
  if (!output.min || random.chance(0.8)) output.max = high - random.between(1, margin);
  if (random.chance(0.08)) {  // A window that may not hold the zero point.
    output.min = random.between(low, high);
    output.max = random.between(*output.min, high);
  }
}

// A few elements; up to an aligned stride; or as when the rows are a slice of a wider tensor.
int64_t draw_gap(Random& random, int64_t row) {
  const auto tile = random.pick<int64_t>({4, 8, 16, 32, 64});
  return random.weighted<int64_t>({{25, 0},
                                   {35, random.between(1, 7)},
                                   {25, tile - row % tile},
                                   {15, std::min<int64_t>(row, 512)}});
}

// The same element count, which fools a cache keyed on it. Under a wide window or a long stride, a
// long thin image would turn into a huge one.
std::optional<Geometry> turned(Geometry geometry) {
  const double most = std::max(4 * effort(geometry), kMostOrdinaryEffort);
  std::swap(geometry.axes[0].size, geometry.axes[1].size);
  fix_geometry(geometry);
  return effort(geometry) <= most ? std::optional(geometry) : std::nullopt;
}

// One call that differs from the last in one respect, so that a stale value has one suspect.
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
    if (test.input().shape.size() > 1) call.input.shape = geometry.input_shape();
  } else if (contract.reuse_across_parameters && !is_float(call.input.dtype) &&
             random.chance(0.85)) {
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

int32_t draw_zero_point(Random& random, ZeroPoint style, DType type) {
  if (is_float(type)) return 0;
  const int32_t low = type == DType::s32 ? -1000 : lowest(type);
  const int32_t high = type == DType::s32 ? 1000 : highest(type);
  switch (style) {
    case ZeroPoint::zero:
      return 0;
    case ZeroPoint::middle:
      return middle(type);
    case ZeroPoint::edge:
      return random.pick({low, high, high, low + 1, high - 1, middle(type) - 1, middle(type) + 1});
    case ZeroPoint::any:
      break;
  }
  return saturate(
      type, random.chance(0.3) ? middle(type) + random.between(-8, 8) : random.between(low, high));
}

void add_earlier_calls(Random& random, const Contract& contract, int64_t count, Case& test) {
  for (; count > 0; --count)
    test.earlier_calls.push_back(draw_earlier_call(random, test, contract));
}

int64_t draw_threads(Random& random) {
  return random.pick<int64_t>({2, 2, 2, 3, 3, 4, 4, 5, 7, 8});
}

Choices draw_choices(Random& random, const Formats& formats) {
  Choices choices;
  choices.layout = random.chance(0.25) ? Layout::nchw : Layout::nhwc;
  draw_types(random, choices);
  choices.bias = random.weighted<std::optional<DType>>(
      {{30, std::nullopt}, {48, DType::s32}, {22, DType::f32}});
  choices.granularity = random.weighted<Granularity>(
      {{48, Granularity::tensor}, {14, Granularity::group}, {38, Granularity::channel}});
  choices.input_zero = draw_zero_style(random, 20);
  choices.weight_zero = draw_zero_style(random, choices.weights == DType::s8 ? 50 : 8);
  choices.output_zero = draw_zero_style(random, 12);
  choices.clamp = random.weighted<Clamp>({{62, Clamp::none},
                                          {20, Clamp::relu},
                                          {11, Clamp::range},
                                          {5, Clamp::relu6},
                                          {2, Clamp::relu_n1_to_1}});
  if (random.chance(0.25)) choices.threads = draw_threads(random);
  choices.earlier_calls = random.chance(0.22);
  choices.preserve_sparsity = random.chance(0.08);
  choices.names_form = random.chance(0.3);
  if (!formats.is_static_8_bit()) draw_format(random, formats, choices);
  return choices;
}

void redraw_dimensions(Random& random, CaseShape& shape, bool network_like) {
  shape.is_extreme = false;
  Geometry& geometry = shape.geometry;
  if (geometry.op == Op::concat) {
    shape.concat = draw_concat_form(random);
    return;
  }
  geometry =
      (network_like ? draw_network_layer : draw_geometry)(random, geometry.op, geometry.rank);
  // Just off a real layer is where a fast path admits what it cannot compute.
  if (network_like && random.chance(0.4)) mutate_geometry(random, geometry);
  limit_work(random, geometry);
}

CaseShape draw_shape(Random& random, std::optional<Op> op, const Formats& formats) {
  CaseShape shape;
  // Only an FC has blocks.
  if (!op && formats.has_blocks && random.chance(0.5)) op = Op::fully_connected;
  shape.geometry.op = op.value_or(random.weighted<Op>(
      {{20, Op::fully_connected}, {54, Op::conv}, {17, Op::conv_transpose}, {9, Op::concat}}));
  shape.geometry.rank = draw_rank(random, shape.geometry.op);
  shape.choices = draw_choices(random, formats);
  redraw_dimensions(random, shape, random.chance(0.36));
  return shape;
}

CaseShape case_shape_of(const Case& test) {
  const auto style = [](int32_t zero_point) {
    return zero_point == 0 ? ZeroPoint::zero : ZeroPoint::any;
  };
  return {.geometry = geometry_of(test),
          .choices = {.layout = test.layout,
                      .input = test.input().dtype,
                      .weights = test.weights.dtype,
                      .output = test.output.dtype,
                      .bias = test.bias ? std::optional(test.bias->dtype) : std::nullopt,
                      .granularity = test.granularity(),
                      .input_zero = style(test.input().zero_point[0]),
                      .weight_zero = test.weights.zero_point[0] == middle(test.weights.dtype) &&
                                             !is_static_8_bit(test)
                                         ? ZeroPoint::middle
                                         : style(test.weights.zero_point[0]),
                      .threads = test.threads,
                      .earlier_calls = !test.earlier_calls.empty(),
                      .names_form = test.form != Form{},
                      .blocks = {.size = test.weights.block,
                                 .is_whole = test.weights.shape.back() %
                                                 std::max<int64_t>(test.weights.block, 1) ==
                                             0},
                      .offsets = !test.weights.offset.empty(),
                      .scales = test.weights.scale_type,
                      .quantizer = test.quantizer}};
}

CaseShape draw_plain_shape(Random& random, const Formats& formats) {
  CaseShape shape = draw_shape(random, std::nullopt, formats);
  if (shape.geometry.op != Op::fully_connected && random.chance(0.5)) shape.geometry.rank = 2;
  redraw_dimensions(random, shape, true);
  Choices& choices = shape.choices;
  choices.threads = 1;
  if (random.chance(0.9)) choices.clamp = Clamp::none;
  if (random.chance(0.4)) choices.bias = DType::s32;
  return shape;
}

void mutate_shape(Random& random, const Formats& formats, CaseShape& shape) {
  if (random.chance(0.5)) {
    const Choices donor = draw_choices(random, formats);
    const bool changes_format = !formats.is_static_8_bit() && random.chance(0.4);
    (changes_format ? random.element(kFormatTakers) : random.element(kChoiceTakers))(donor,
                                                                                     shape.choices);
  } else if (shape.geometry.op == Op::concat) {
    mutate_concat_form(random, shape.concat);
  } else {
    Geometry& geometry = shape.geometry;
    if (geometry.op != Op::fully_connected && random.chance(0.08)) {
      // Fast paths describe the last axes, so those stay.
      const int rank = draw_rank(random, geometry.op);
      const Geometry old = geometry;
      for (int i = 0; i < rank; ++i) geometry.axes[i] = old.axes[std::max(old.rank - rank + i, 0)];
      geometry.rank = rank;
      fix_geometry(geometry);
    } else {
      mutate_geometry(random, geometry);
    }
    limit_work(random, geometry);
  }
}

void blend_dimensions(Random& random, const CaseShape& donor, double share, CaseShape& shape) {
  blend_geometry(random, donor.geometry, share, shape.geometry);
  limit_work(random, shape.geometry);
}

void blend_choices(Random& random, const CaseShape& donor, double share, CaseShape& shape) {
  // Few kernels take more than a few types, so those change less often.
  if (random.chance(share / 4)) kChoiceTakers.front()(donor.choices, shape.choices);
  for (const auto taker : std::span(kChoiceTakers).subspan(1)) {
    if (random.chance(share)) taker(donor.choices, shape.choices);
  }
  if (shape.choices.blocks.size > 0 && donor.choices.blocks.size > 0 && random.chance(share))
    shape.choices.blocks = donor.choices.blocks;
  if (donor.choices.added_depth != shape.choices.added_depth && random.chance(share))
    shape.choices.added_depth = donor.choices.added_depth;
}

Case draw_unfilled_case(Random& random, const CaseShape& given, const Contract& contract) {
  const CaseShape shape = with_consistent_format(given);
  const Choices& choices = shape.choices;
  if (shape.geometry.op == Op::concat) {
    Case test = draw_concat_outline(random, shape.concat);
    test.threads = choices.threads;
    draw_clamp(random, choices.clamp, test);
    return test;
  }
  Case test;
  test.layout = choices.layout;
  test.threads = choices.threads;
  set_geometry(test, shape.geometry);
  test.quantizer = choices.quantizer;
  const bool power_of_two = random.chance(is_float(choices.input) ? 0.6 : 0.4);
  Tensor& input = test.input();
  input.dtype = choices.input;
  if (!is_float(input.dtype)) input.scale = {draw_scale(random, power_of_two)};
  input.zero_point = {
      choices.preserve_sparsity ? 0 : draw_zero_point(random, choices.input_zero, input.dtype)};
  test.weights.dtype = choices.weights;
  draw_weight_parameters(random, choices, power_of_two, test);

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
