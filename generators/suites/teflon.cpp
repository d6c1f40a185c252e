// This suite is the grid of Mesa Teflon's test_conv2d.py. That test's output range of 0 to 6 clamps
// nearly every output, so this suite fits the range instead.
#include <algorithm>

#include "generators/suites/suites.h"
#include "generators/values/fill.h"
#include "generators/values/overflow.h"
#include "oracle/formats/parameters.h"
#include "oracle/operator.h"
#include "oracle/operators/form.h"

namespace quantcheck {
namespace {

constexpr double kDeviation = 127;  // The weights and the bias have this standard deviation.
constexpr int64_t kSeeds = 2;

Geometry square_conv(int64_t size, int64_t kernel, int64_t stride, bool same) {
  Axis axis{{stride}, size, kernel};
  if (same) pad_to_same(axis, size, kernel);
  return {.rank = 2, .axes = {axis, axis}};
}

std::vector<Geometry> list_layers() {
  std::vector<Geometry> layers;
  const auto add = [&](Geometry geometry, int64_t groups, int64_t inputs, int64_t outputs) {
    geometry.groups = groups;
    geometry.group_inputs = inputs;
    geometry.group_outputs = outputs;
    layers.insert(layers.end(), kSeeds, geometry);
  };
  for (int64_t index = 0; index < 16; ++index) {
    GridPoint grid(index);
    const auto size = grid.next<int64_t>({4, 112});
    const auto kernel = grid.next<int64_t>({1, 3});
    const auto stride = grid.next<int64_t>({1, 2});
    const Geometry window = square_conv(size, kernel, stride, grid.next_flag());
    for (const int64_t inputs : {1, 32, 120, 128, 256}) {
      for (const int64_t outputs : {1, 32, 120, 128, 256, 480}) add(window, 1, inputs, outputs);
    }
    if (kernel == 1) continue;
    for (const int64_t channels : {32, 128, 256}) add(window, channels, 1, 1);
  }
  add(square_conv(80, 5, 2, true), 1, 16, 128);
  layers.pop_back();  // The original runs this one with a single seed.
  // The cheapest layers come first, so that running only a part of the suite is quick.
  std::ranges::stable_sort(layers, {}, &Geometry::multiply_adds);
  return layers;
}

// A normal draw is slow, and a layer has up to a million weights. The weights become 8-bit
// codes, so picking among a fixed set of draws is as good.
std::vector<float> draw_normal(Random& random, int64_t count) {
  static const std::vector<float> draws = [] {
    Random own(1);
    std::vector<float> all(1 << 14);
    for (float& value : all) value = static_cast<float>(kDeviation * own.normal());
    return all;
  }();
  std::vector<float> values(count);
  for (float& value : values) value = random.element(draws);
  return values;
}

void fill_layer(Random& random, const Contract& contract, Case& test) {
  Tensor& input = test.input();
  draw_uniformly(random, input, lowest(input.dtype), highest(input.dtype));
  const Shape shape = test.weights.shape;
  test.weights = quantize_weights(shape, draw_normal(random, element_count(shape)), input.dtype,
                                  test.weights.scale.size());
  conform_weights(test, contract);
  test.bias = quantize_bias(test, draw_normal(random, test.output_channels()));
  fit_output(test, reference_of(test), false);
}

Suite suite_of(DType type) {
  static const std::vector<Geometry> layers = list_layers();
  const auto unfilled = [type](int64_t index, Random&) {
    Case test;
    set_geometry(test, layers[index % std::ssize(layers)]);
    test.input().dtype = test.weights.dtype = test.output.dtype = type;
    test.input().scale = {1.0F / 128};
    test.input().zero_point = {middle(type)};
    const size_t count = type == DType::s8 ? test.output_channels() : 1;
    test.weights.scale.assign(count, 1);
    test.weights.zero_point.assign(count, middle(type));
    test.bias = Bias{};
    return test;
  };
  return {std::ssize(layers), unfilled, fill_layer};
}

}  // namespace

Suite teflon_suite() { return suite_of(DType::u8); }
Suite teflon_int8_suite() { return suite_of(DType::s8); }

}  // namespace quantcheck
