// This is the generator of batch_matmul. Its kernels have the tiles and tails of an FC, and besides
// those the strides of transposed and broadcast matrices.
#include "oracle/operators/batch_matmul.h"

#include <algorithm>

#include "generators/operators/broadcasting.h"
#include "generators/values/overflow.h"
#include "oracle/layout.h"

namespace quantcheck {
namespace {

using attributes::kTransposeA;
using attributes::kTransposeB;

// Sets the extent of one of an input's last two axes.
void set_side(Tensor& input, bool is_last, int64_t extent, Keep keep) {
  Shape shape = input.shape;
  shape[shape.size() - (is_last ? 1 : 2)] = extent;
  resize(input, shape, keep);
}

void set_matrix_rows(Case& t, int64_t rows, Keep keep) {
  set_side(t.inputs[0], kTransposeA.get(t) != 0, rows, keep);
}

void set_matrix_columns(Case& t, int64_t columns, Keep keep) {
  set_side(t.inputs[1], kTransposeB.get(t) == 0, columns, keep);
}

void set_matrix_depth(Case& t, int64_t depth, Keep keep) {
  set_side(t.inputs[0], kTransposeA.get(t) == 0, depth, keep);
  set_side(t.inputs[1], kTransposeB.get(t) != 0, depth, keep);
}

// Stores input `index` the other way round, so that the products stay the same.
void set_transposed(Case& test, size_t index, int64_t value) {
  const Attribute& flag = index == 0 ? kTransposeA : kTransposeB;
  if (flag.get(test) == value) return;
  flag.set(test, value);
  Tensor& input = test.inputs[index];
  int64_t& rows = input.shape[input.shape.size() - 2];
  int64_t& columns = input.shape.back();
  input.data = detail::transpose_items(input.data, rows, columns);
  std::swap(rows, columns);
}

class BatchMatmulGenerator final : public BroadcastingGenerator {
 public:
  explicit BatchMatmulGenerator(Op op) : BroadcastingGenerator(op, 2) {}

  int share(const Formats&) const override { return 25; }

  std::vector<Variable> dimensions(const Case& test) const override {
    const MatrixProducts m(test);
    std::vector<Variable> all = BroadcastingGenerator::dimensions(test);
    all.push_back({"matrix_rows", m.rows, set_matrix_rows});
    all.push_back({"output_channels", m.columns, set_matrix_columns});
    all.push_back({"depth", m.depth, set_matrix_depth});
    for (size_t i = 0; i < 2; ++i) {
      const Attribute& flag = i == 0 ? kTransposeA : kTransposeB;
      all.push_back({.name = std::string(flag.key),
                     .value = flag.get(test),
                     .set = [=](Case& t, int64_t value, Keep) { set_transposed(t, i, value); },
                     .least = 0,
                     .is_extent = false,
                     .most = 1});
    }
    return all;
  }

  void conform(Case& test, const Contract& contract) const override {
    if (contract.saturation == Saturation::none) return;
    const MatrixProducts m(test);
    for_each_as_fc(test, [&](Case& fc, int64_t product) {
      conform_weights(fc, {.saturation = contract.saturation});
      int32_t* matrix = &test.inputs[1].data[m.right(product, 0, 0)];
      std::ranges::copy(m.transposes_right
                            ? fc.weights.data
                            : detail::transpose_items(fc.weights.data, m.columns, m.depth),
                        matrix);
      return true;
    });
  }

 private:
  // Attention multiplies a few heads of queries by keys, and then by values.
  void draw_shapes(Random& random, bool network_like, const CaseShape& shape,
                   Case& test) const override {
    Shape batches(random.weighted<size_t>({{18, 0}, {42, 1}, {30, 2}, {10, 3}}));
    for (int64_t& extent : batches) extent = random.between(1, 3);
    const auto side = [&] {
      if (network_like) return random.pick<int64_t>({1, 8, 16, 17, 32, 49, 64});
      return random.chance(0.4) ? draw_edge_extent(random, random.pick({20, 70, 300}))
                                : random.between(1, 12);
    };
    const int64_t depth = side();
    test.inputs[0].shape = test.inputs[1].shape = batches;
    test.inputs[0].shape.insert(test.inputs[0].shape.end(), {side(), depth});
    test.inputs[1].shape.insert(test.inputs[1].shape.end(), {depth, side()});
    if (is_quantized(shape.choices.weights)) test.inputs[1].dtype = shape.choices.weights;
    if (random.chance(0.45)) draw_broadcast(random, test);
    set_transposed(test, 0, random.chance(0.2) ? 1 : 0);
    set_transposed(test, 1, random.chance(0.35) ? 1 : 0);
  }

  // Products of both signs add up to about the root of their number.
  Interval result_range(const Case& test) const override {
    const Interval a = range_of(test.inputs[0]);
    const Interval b = range_of(test.inputs[1]);
    const auto depth = static_cast<double>(MatrixProducts(test).depth);
    const double mean = depth * (a.low + a.high) * (b.low + b.high) / 4;
    const double spread = std::sqrt(depth) * (a.high - a.low) * (b.high - b.low) / 4;
    return {mean - spread, mean + spread};
  }

  double share_that_keeps() const override { return 0.02; }

  std::vector<Corner> own_corners() const override {
    std::vector<Corner> all = BroadcastingGenerator::own_corners();
    all.emplace_back("transposed first input", "transpose_a", sets("transpose_a", 1, 1));
    all.emplace_back("transposed second input", "transpose_b", sets("transpose_b", 1, 1));
    all.emplace_back("one row", "matrix_rows == 1", sets("matrix_rows", 1, 1));
    all.emplace_back("one column", "output_channels == 1", sets("output_channels", 1, 1));
    all.emplace_back("many columns", "output_channels > 32", sets("output_channels", 33, 130));
    all.emplace_back("deep", "depth > 256", sets("depth", 257, 1100));
    return all;
  }
};

}  // namespace

const OperatorGenerator& batch_matmul_generator() {
  return generator_for<BatchMatmulGenerator, Op::batch_matmul>();
}

}  // namespace quantcheck
