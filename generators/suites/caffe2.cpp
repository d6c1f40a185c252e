// This suite uses the ranges of Caffe2's dnnlowp_test_utils.py, on a grid of small layers. Every
// scale is 1, so each real value is exactly representable.
#include <algorithm>

#include "generators/operators/layer/shapes.h"
#include "generators/suites/suites.h"
#include "generators/values/fill.h"
#include "generators/values/overflow.h"

namespace quantcheck {
namespace {

constexpr int32_t kInputZeroPoint = 77;    // Real activations lie in [-77, 178].
constexpr int32_t kWeightZeroPoint = -28;  // Real weights lie in [-100, 155].
constexpr int32_t kSparseWeightMax = 100;  // Real sparse weights lie in [-128, 100].

enum class Layer : uint8_t { fc, dense, grouped, depthwise };

Geometry draw_layer(Random& random, Layer layer, int rank) {
  Geometry g;
  g.batch = random.between(1, 3);
  g.group_inputs = random.pick<int64_t>({2, 3, 4, 5, 8, 16, 32});
  g.group_outputs = random.between(2, 16);
  if (layer == Layer::fc) {
    g.op = Op::fully_connected;
    g.batch = random.between(1, 16);
    g.group_inputs = random.between(2, 64);
    return g;
  }
  g.rank = rank;
  Axis axis{{random.between(1, 2), random.between(1, 2), random.between(0, 2), 0, 0},
            rank == 3 ? random.between(5, 6) : random.between(10, 16),
            random.between(1, rank == 3 ? 3 : 5)};
  if (layer == Layer::grouped) g.groups = random.between(2, 4);
  if (layer == Layer::depthwise) {
    g.groups = random.pick<int64_t>({8, 16, 24, 32});
    g.group_inputs = g.group_outputs = 1;
    axis.kernel = 3;
    axis.dilation = axis.pad_begin = 1;
  }
  axis.pad_end = axis.pad_begin;
  std::ranges::fill(g.used_axes(), axis);
  fix_geometry(g);
  return g;
}

Case unfilled(int64_t index, Random& random) {
  GridPoint grid(index);
  const Layer layer = grid.next({Layer::dense, Layer::fc, Layer::grouped, Layer::depthwise});
  const bool sparse_input = grid.next_flag();
  const bool sparse_weights = grid.next_flag();
  const bool groupwise = grid.next_flag();
  Case test;
  test.layout = grid.next({Layout::nhwc, Layout::nchw});
  set_geometry(test, draw_layer(random, layer, grid.next({2, 2, 2, 1, 3})));
  test.input().zero_point = {sparse_input ? 0 : kInputZeroPoint};
  test.weights.dtype = DType::s8;
  test.weights.scale.assign(groupwise ? test.groups : 1, 1);
  test.weights.zero_point.clear();
  for (int32_t group = 0; group < std::ssize(test.weights.scale); ++group) {
    // A lower zero point with the same stored values shifts the real range up.
    test.weights.zero_point.push_back(sparse_weights ? 0 : kWeightZeroPoint - group);
  }
  test.bias = Bias{DType::f32, {}};
  test.tolerance = sparse_input ? Tolerance::symmetric : Tolerance::fitted;
  return test;
}

// Plants the least and the greatest weight where the overflow repair will not move them. The repair
// moves only a weight whose neighbour has the same sign, so a zero beside an extreme protects it.
// If any two products can pair, the channel must have no other weight of that sign.
void plant_extremes(Case& test, const Contract& contract, int32_t highest_weight) {
  const int64_t depth = geometry_of(test).depth();
  const int64_t run = std::ssize(test.weights.data) / std::ssize(test.weights.scale);
  for (int64_t start = 0; start < std::ssize(test.weights.data); start += run) {
    const auto channel_of = [&](int64_t i) { return std::span(&test.weights.data[i], depth); };
    const auto first = channel_of(start);
    const auto last = channel_of(start + run - depth);
    if (contract.saturation == Saturation::any) {
      for (int32_t& weight : first) weight = std::max(weight, 0);
      for (int32_t& weight : last) weight = std::min(weight, 0);
    }
    if (contract.saturation != Saturation::none) last[depth - 2] = 0;
    first.front() = INT8_MIN;
    last.back() = highest_weight;
  }
}

void fill_case(Random& random, const Contract& contract, Case& test) {
  Tensor& input = test.input();
  draw_uniformly(random, input, 0, UINT8_MAX);
  input.data[0] = 0;
  input.data[1] = UINT8_MAX;
  const int32_t highest_weight = test.weights.zero_point[0] == 0 ? kSparseWeightMax : INT8_MAX;
  draw_uniformly(random, test.weights, INT8_MIN, highest_weight);
  plant_extremes(test, contract, highest_weight);
  conform_weights(test, contract);
  test.bias = Bias{DType::f32, std::vector<double>(test.output_channels())};
  for (double& value : test.bias->data) value = static_cast<float>(random.normal());
  fit_output(test, reference_of(test), test.tolerance == Tolerance::symmetric);
}

}  // namespace

Suite caffe2_suite() { return {320, unfilled, fill_case}; }

}  // namespace quantcheck
