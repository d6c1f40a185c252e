#include "generators/case_shape.h"

#include <algorithm>
#include <tuple>

#include "generators/generator.h"
#include "generators/operators/layer/number_formats.h"
#include "oracle/operators/form.h"
#include "oracle/validate.h"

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

Op draw_operator(Random& random, const Contract& contract) {
  const auto share_of = [&](Op op) { return generator_of(op).share(contract.formats); };
  int64_t total = 0;
  for (const Op op : contract.operators) total += share_of(op);
  int64_t ticket = random.between(0, total - 1);
  return *std::ranges::find_if(contract.operators,
                               [&](Op op) { return (ticket -= share_of(op)) < 0; });
}

}  // namespace

void CaseShape::set_sample(Case test) {
  geometry = geometry_of(test);
  sample = std::make_shared<Case>(without_data(std::move(test)));
}

void CaseShape::edit_sample(const std::function<void(Case&)>& edit) {
  Case changed = *sample;
  edit(changed);
  if (!find_shape_flaw(changed)) set_sample(std::move(changed));
}

CaseShape draw_shape(Random& random, std::optional<Op> op, const Contract& contract) {
  CaseShape shape;
  shape.geometry.op = op ? *op : draw_operator(random, contract);
  shape.geometry.rank = generator_of(shape.op()).draw_rank(random);
  shape.choices = generator_of(shape.op()).draw_choices(random, contract.formats);
  redraw_dimensions(random, shape, random.chance(0.36));
  return shape;
}

CaseShape draw_plain_shape(Random& random, const Contract& contract) {
  CaseShape shape = draw_shape(random, std::nullopt, contract);
  if (operator_of(shape.op()).operands.has_windows && random.chance(0.5)) shape.geometry.rank = 2;
  Choices& choices = shape.choices;
  choices.threads = 1;
  if (random.chance(0.9)) choices.clamp = Clamp::none;
  if (random.chance(0.4)) choices.bias = DType::s32;
  redraw_dimensions(random, shape, true);
  return shape;
}

CaseShape case_shape_of(const Case& test) { return generator_of(test.op).shape_of(test); }

void redraw_dimensions(Random& random, CaseShape& shape, bool network_like) {
  const OperatorGenerator& generator = generator_of(shape.op());
  shape.origin = CaseShape::Origin::ordinary;
  generator.draw(random, network_like, shape);
  // A fast path most often accepts a case by mistake when that case is close to a real layer.
  if (network_like && random.chance(0.4)) generator.mutate_dimensions(random, shape);
  generator.limit_work(random, shape);
}

void mutate_shape(Random& random, const Formats& formats, CaseShape& shape) {
  const OperatorGenerator& generator = generator_of(shape.op());
  if (random.chance(0.5)) return generator.mutate_options(random, formats, shape);
  generator.mutate_dimensions(random, shape);
  generator.limit_work(random, shape);
}

Case draw_unfilled_case(Random& random, const CaseShape& shape, const Contract& contract) {
  return generator_of(shape.op()).unfilled_case(random, shape, contract);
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

float draw_scale(Random& random, double low, double high, bool power_of_two) {
  const double exponent = random.uniform(low, high);
  return static_cast<float>(std::exp2(power_of_two ? std::round(exponent) : exponent));
}

int32_t draw_zero_point(Random& random, ZeroPoint style, DType type) {
  if (is_float(type) || has_table(type) || style == ZeroPoint::zero) return 0;
  if (style == ZeroPoint::middle) return middle(type);
  const int32_t low = type == DType::s32 ? -1000 : lowest(type);
  const int32_t high = type == DType::s32 ? 1000 : highest(type);
  if (style == ZeroPoint::edge)
    return random.pick({low, high, high, low + 1, high - 1, middle(type) - 1, middle(type) + 1});
  return saturate(
      type, random.chance(0.3) ? middle(type) + random.between(-8, 8) : random.between(low, high));
}

void draw_clamp(Random& random, Clamp clamp, Case& test) {
  Output& output = test.output;
  if (clamp == Clamp::none || (is_float(output.dtype) && !test.has_float_sums())) return;
  if (clamp == Clamp::relu || output.dtype == DType::s32) {
    output.min = output.zero_point;
    return;
  }
  if (clamp != Clamp::range && test.has_weights()) {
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
  if (random.chance(0.08)) {  // This range may leave out the zero point.
    output.min = random.between(low, high);
    output.max = random.between(*output.min, high);
  }
}

int64_t draw_edge_extent(Random& random, int64_t limit) {
  const int top = std::ilogb(static_cast<double>(limit));
  int64_t edge = int64_t{1} << random.between(std::max(2, top - 5), top);
  if (random.chance(0.25)) edge = edge / 4 * random.pick<int64_t>({3, 3, 5, 7});
  if (random.chance(0.3)) return edge;
  return edge + (random.chance(0.6) ? random.pick<int64_t>({-1, 1, 1}) : random.between(-2, 15));
}

double draw_work_bound(Random& random) {
  return random.size * random.weighted<double>({{55, 1e5}, {37, 5e5}, {8, kMostOrdinaryEffort}});
}

}  // namespace quantcheck
