#include "generators/suites/suites.h"

#include <fmt/format.h>

#include "generators/edits/setters.h"
#include "generators/operators/layer/shapes.h"
#include "generators/values/fill.h"
#include "generators/values/overflow.h"
#include "oracle/error.h"

namespace quantcheck {
namespace {

Case groupwise_unfilled(int64_t index, Random& random) {
  GridPoint grid(index);
  CaseShape shape;
  Geometry& g = shape.geometry;
  Choices& choices = shape.choices;
  // The work is not split, is split by batch, is split by rows, or has more threads than rows or
  // images.
  enum class Split : uint8_t { none, batch, rows, surplus };
  const Split split = grid.next({Split::none, Split::batch, Split::rows, Split::surplus});
  g.rank = grid.next({2, 3});
  choices.granularity = grid.next({Granularity::tensor, Granularity::group, Granularity::channel});
  choices.clamp = grid.next({Clamp::none, Clamp::relu});
  choices.bias = grid.next<std::optional<DType>>({std::nullopt, DType::s32, DType::f32});
  choices.weight_zero = grid.next({ZeroPoint::zero, ZeroPoint::any});
  choices.input_zero = grid.next({ZeroPoint::zero, ZeroPoint::any});
  g.group_inputs = g.group_outputs = grid.next<int64_t>({2, 4, 8, 16});
  const int64_t stride = grid.next<int64_t>({1, 2});

  g.groups = random.pick<int64_t>({1, 1, 1, 2, 3}) * std::max<int64_t>(16 / g.group_inputs, 2);
  if (random.chance(0.15)) ++g.groups;
  for (Axis& axis : g.used_axes()) axis = {{stride, 1, 1, 1, 0}, random.between(1, 7), 3};
  if (g.rank == 3) g.axes[0].size = random.between(1, 3);
  Axis& rows = g.axes[g.rank - 2];
  choices.threads = split == Split::none ? 1 : random.between(2, 4);
  g.batch = split == Split::batch ? choices.threads + random.between(0, 1)
                                  : random.between(1, std::max<int64_t>(choices.threads - 1, 1));
  if (split == Split::rows) {
    rows.size = size_for_output(rows, g.op, choices.threads + random.between(0, 3));
    rows.size += random.between(0, stride - 1);
  }
  if (split == Split::surplus) {
    choices.threads = std::max(g.batch, g.output_size(g.rank - 2)) + random.between(1, 3);
  }
  return draw_unfilled_case(random, shape, {});
}

Case qcat_unfilled(int64_t index, Random&) {
  constexpr int64_t kShortGrid = 18;
  Shape shape;
  int64_t axis = 0;
  int contiguous = 2;
  DType type = DType::u8;
  index %= kShortGrid + 24;
  if (index < kShortGrid) {
    GridPoint grid(index);
    type = grid.next({DType::u8, DType::s8, DType::s32});
    contiguous = grid.next({2, 1, 0});
    axis = grid.next<int64_t>({0, 1});
    shape = axis == 0 ? Shape{256, 512, 1} : Shape{512, 512, 2};
  } else {
    GridPoint grid(index - kShortGrid);
    axis = grid.next<int64_t>({0, 1, 2});
    shape = {grid.next<int64_t>({128, 1024}), grid.next<int64_t>({128, 1024}),
             grid.next<int64_t>({1, 2})};
  }
  Case test;
  test.op = Op::concat;
  test.axis = axis;
  test.output.dtype = type;
  for (int i = 0; i < 2; ++i) {
    test.inputs.push_back(
        {type, shape, {1}, {0}, {}, i < contiguous ? Shape{} : reversed_strides(shape)});
  }
  return test;
}

void qcat_fill(Random& random, const Contract&, Case& test) {
  for (Tensor& input : test.inputs) {
    // The original test quantizes floats, so s32 values stay in the range that a float holds
    // exactly.
    draw_uniformly(random, input, std::max(lowest(input.dtype), -(1 << 24)),
                   std::min(highest(input.dtype), 1 << 24));
  }
}

// This suite draws uniformly and aims at nothing. It is the baseline that the search is measured
// against.
Case uniform_unfilled(int64_t, Random& random) {
  CaseShape shape = draw_shape(random);
  Geometry& g = shape.geometry;
  const bool is_fc = g.op == Op::fully_connected;
  g.batch = random.between(1, is_fc ? 16 : 3);
  g.groups = random.between(1, 4);
  g.group_inputs = random.between(1, is_fc ? 64 : 16);
  g.group_outputs = random.between(1, is_fc ? 64 : 16);
  for (Axis& axis : g.used_axes()) {
    axis = {{random.between(1, 3), random.between(1, 2), random.between(0, 2), random.between(0, 2),
             random.between(0, 1)},
            random.between(1, g.rank == 3 ? 4 : 8),
            random.between(1, 4)};
  }
  fix_geometry(g);
  Choices& choices = shape.choices;
  choices.input_zero = choices.output_zero = ZeroPoint::any;
  choices.earlier_calls = choices.preserve_sparsity = false;
  return draw_unfilled_case(random, shape, {});
}

void uniform_fill(Random& random, const Contract& contract, Case& test) {
  if (!test.has_weights()) return fill(random, contract, test);
  for (Tensor* tensor : {&test.input(), &test.weights}) {
    draw_uniformly(random, *tensor, lowest(tensor->dtype), highest(tensor->dtype));
  }
  conform_weights(test, contract);
  if (test.bias) {
    test.bias->data.resize(test.output_channels());
    for (double& value : test.bias->data) {
      value = test.bias->dtype == DType::s32 ? static_cast<double>(random.between(-10000, 10000))
                                             : static_cast<float>(random.normal());
    }
  }
  if (is_8_bit(test.output.dtype)) fit_output(test, reference_of(test), false);
  if (test.output.min || test.output.max) test.tolerance = Tolerance::steps;
}

}  // namespace

void draw_uniformly(Random& random, Tensor& tensor, int32_t low, int32_t high) {
  tensor.data.resize(element_count(tensor.shape));
  for (int32_t& value : tensor.data) value = static_cast<int32_t>(random.between(low, high));
}

Suite groupwise_suite() { return {4608, groupwise_unfilled, fill}; }
Suite qcat_suite() { return {42, qcat_unfilled, qcat_fill}; }
Suite uniform_suite() { return {10000, uniform_unfilled, uniform_fill}; }

Names suite_names() {
  static constexpr std::string_view kNames[] = {"caffe2",      "groupwise", "qcat", "teflon",
                                                "teflon-int8", "uniform",   "llm"};
  return kNames;
}

Suite find_suite(std::string_view name) {
  constexpr Suite (*kSuites[])() = {caffe2_suite, groupwise_suite,   qcat_suite,
                                    teflon_suite, teflon_int8_suite, uniform_suite};
  const auto index = find_name(suite_names(), name);
  if (index && *index < std::size(kSuites)) return kSuites[*index]();
  if (index)
    throw Error("that suite takes its formats from kernels, so only `check` and `bench` have it");
  throw Error(fmt::format("no suite is named '{}'; there are {}", name, list_names(suite_names())));
}

}  // namespace quantcheck
