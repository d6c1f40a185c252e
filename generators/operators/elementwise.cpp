// This is the generator of add, sub and mul. Their kernels have a loop for each way to broadcast,
// and often swap the inputs to need fewer. Their fixed-point arithmetic depends on the ratios of
// three scales.
#include <algorithm>

#include "generators/operators/broadcasting.h"
#include "generators/values/activations.h"

namespace quantcheck {
namespace {

constexpr int64_t kCodes = 256;

class ElementwiseGenerator final : public BroadcastingGenerator {
 public:
  explicit ElementwiseGenerator(Op op) : BroadcastingGenerator(op, 0) {}

  int share(const Formats&) const override { return 14; }

  // A case with every pair of codes is worth its time, and must stay whole.
  void limit_work(Random& random, CaseShape& shape) const override {
    if (output_shape(*shape.sample) != Shape{kCodes, kCodes})
      BroadcastingGenerator::limit_work(random, shape);
  }

 private:
  void draw_shapes(Random& random, bool network_like, const CaseShape&, Case& test) const override {
    test.inputs[0].shape = test.inputs[1].shape = draw_tensor_shape(random, network_like);
    if (random.chance(0.6)) draw_broadcast(random, test);
  }

  Interval result_range(const Case& test) const override {
    const Interval a = range_of(test.inputs[0]);
    const Interval b = range_of(test.inputs[1]);
    Interval range{0, 0};
    for (const double x : {a.low, a.high}) {
      for (const double y : {b.low, b.high})
        range.include(op_ == Op::mul ? x * y * 0.6 : (op_ == Op::add ? x + y : x - y) * 0.8);
    }
    return range;
  }

  void draw_values(Random& random, Case& test) const override {
    auto [a, b] = std::tie(test.inputs[0], test.inputs[1]);
    if (!is_8_bit(a.dtype) || element_count(output_shape(test)) < kCodes * kCodes ||
        random.chance(0.1))
      return BroadcastingGenerator::draw_values(random, test);
    // These give every pair, if the inputs have one shape or are a column and a row.
    count_through_codes(random, element_count(a.shape) >= kCodes * kCodes ? kCodes : 1, a);
    count_through_codes(random, 1, b);
  }

  std::vector<Corner> own_corners() const override {
    std::vector<Corner> all = BroadcastingGenerator::own_corners();
    all.emplace_back("a scalar", "scalar_input and elements > 1",
                     edits([](Random& random, Case& t) {
                       Shape& shape = t.inputs[random.below(2)].shape;
                       shape.assign(random.chance(0.5) ? 1 : shape.size(), 1);
                     }));
    all.emplace_back("several vectors", "inner_size > 32", edits([this](Random& random, Case& t) {
                       set_extent(t, output_shape(t).size() - 1, random.between(33, 140),
                                  Keep::start);
                     }));
    all.emplace_back("every pair", "elements >= 65536", edits([](Random& random, Case& t) {
                       const int64_t across = random.chance(0.5) ? kCodes : 1;
                       t.inputs[0].shape = {kCodes, across};
                       t.inputs[1].shape = {across, kCodes};
                     }));
    if (op_ == Op::mul) return all;
    all.emplace_back("unlike inputs", "scale_ratio > min_scale_ratio * 32",
                     edits([](Random& random, Case& t) {
                       const size_t finer = random.below(2);
                       t.inputs[finer].scale = {t.inputs[1 - finer].scale[0] *
                                                draw_scale(random, -12, -5.1, false)};
                     }));
    return all;
  }
};

}  // namespace

const OperatorGenerator& add_generator() { return generator_for<ElementwiseGenerator, Op::add>(); }
const OperatorGenerator& sub_generator() { return generator_for<ElementwiseGenerator, Op::sub>(); }
const OperatorGenerator& mul_generator() { return generator_for<ElementwiseGenerator, Op::mul>(); }

}  // namespace quantcheck
