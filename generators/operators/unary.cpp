// This is the generator of the activations and the conversions, which treat each value by itself.
// Their bugs lie in single codes, in the tails of vector loops, and in the scales. So many cases
// are large enough to hold every code.
#include "generators/operators/weightless.h"
#include "generators/values/activations.h"
#include "oracle/operators/activation.h"

namespace quantcheck {
namespace {

float draw_alpha(Random& random) {
  return static_cast<float>(random.weighted<double>({{30, random.pick({0.01, 0.1, 0.2, 0.3})},
                                                     {20, random.fraction()},
                                                     {15, random.pick({0.125, 0.5, 1.0, 0.0})},
                                                     {15, std::exp2(random.uniform(-10, 4))},
                                                     {20, -std::exp2(random.uniform(-6, 2))}}));
}

class UnaryGenerator final : public WeightlessGenerator {
 public:
  using WeightlessGenerator::WeightlessGenerator;

  int share(const Formats&) const override { return 6; }

 private:
  void draw_shapes(Random& random, bool network_like, const CaseShape&, Case& test) const override {
    test.input().shape = draw_tensor_shape(random, network_like);
    if (op_ == Op::leaky_relu) attributes::kAlpha.set_real(test, draw_alpha(random));
    if (op_ == Op::gelu) attributes::kApproximate.set(test, random.between(0, 1));
  }

  Interval result_range(const Case& test) const override {
    if (op_ == Op::quantize) return {-4, 4};
    const Interval input = range_of(test.input());
    if (op_ == Op::requantize) return input;
    Interval range{0, 0};
    for (int i = 0; i <= 8; ++i)
      range.include(activation_of(test, input.low + (input.high - input.low) * i / 8));
    return range;
  }

  double share_that_keeps() const override { return op_ == Op::relu ? 0.5 : 0.15; }

  void draw_values(Random& random, Case& test) const override {
    if (op_ == Op::quantize) return draw_values_to_quantize(random, test.output, test.input());
    Tensor& input = test.input();
    const bool has_room = element_count(input.shape) >> bits_of(input.dtype) > 0;
    has_room&& random.chance(0.7) ? count_through_codes(random, 1, input)
                                  : draw_activations(random, input);
  }

  std::vector<Corner> own_corners() const override {
    std::vector<Corner> all{
        {kEmptyBatch, "batch == 0", sets_extent(0, 0, 0)},
        {"every 8-bit code", "elements >= 256", sets_extent(-1, 256, 330)},
        {"less than a vector", "elements > 0 and elements < 8", edits([](Random& random, Case& t) {
           t.input().shape.assign(t.input().shape.size(), 1);
           t.input().shape.back() = random.between(1, 7);
         })}};
    if (op_ == Op::leaky_relu) {
      const auto sets_alpha = [](double low, double high) {
        return edits([=](Random& random, Case& test) {
          attributes::kAlpha.set_real(test, static_cast<float>(random.uniform(low, high)));
        });
      };
      all.emplace_back("negative alpha", "alpha < 0", sets_alpha(-2, -0.01));
      all.emplace_back("steep alpha", "alpha > 1", sets_alpha(1.01, 5));
    }
    return all;
  }
};

}  // namespace

const OperatorGenerator& sigmoid_generator() {
  return generator_for<UnaryGenerator, Op::sigmoid>();
}
const OperatorGenerator& tanh_generator() { return generator_for<UnaryGenerator, Op::tanh>(); }
const OperatorGenerator& hard_swish_generator() {
  return generator_for<UnaryGenerator, Op::hard_swish>();
}
const OperatorGenerator& leaky_relu_generator() {
  return generator_for<UnaryGenerator, Op::leaky_relu>();
}
const OperatorGenerator& gelu_generator() { return generator_for<UnaryGenerator, Op::gelu>(); }
const OperatorGenerator& relu_generator() { return generator_for<UnaryGenerator, Op::relu>(); }
const OperatorGenerator& quantize_generator() {
  return generator_for<UnaryGenerator, Op::quantize>();
}
const OperatorGenerator& dequantize_generator() {
  return generator_for<UnaryGenerator, Op::dequantize>();
}
const OperatorGenerator& requantize_generator() {
  return generator_for<UnaryGenerator, Op::requantize>();
}

}  // namespace quantcheck
