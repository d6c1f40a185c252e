#include "generators/values/float_values.h"

#include <algorithm>
#include <cmath>

#include "generators/edits/setters.h"
#include "generators/values/codes.h"
#include "oracle/formats/parameters.h"
#include "oracle/formats/quantizer.h"

namespace quantcheck {
namespace {

// A run of inputs starts as whole numbers of steps. Its texture says how they are then changed.
enum class Texture : uint8_t {
  grid,
  between,
  near_ties,
  constant,
  outlier,
  one_sign,
  narrow,
  spread
};

// Sets most inputs to zero, because the error bound grows with the number of nonzero terms and with
// their sum.
void thin_out(Random& random, double kept_per_sum, int64_t depth, Tensor& input) {
  for (int32_t& code : input.data) {
    if (!random.chance(kept_per_sum / static_cast<double>(depth))) code = input.zero_point[0];
  }
}

// Stretches the run's extremes so that the quantizer's step is exactly 1.
void pin_to_grid(const QuantizerInfo& info, std::span<double> run) {
  const double steps = info.steps;
  for (double& value : run) value = std::clamp(value, -steps, steps);
  const auto [low, high] = std::ranges::minmax_element(run);
  double& larger = -*low > *high ? *low : *high;
  double& smaller = -*low > *high ? *high : *low;
  if (larger == 0) return;
  const double other_side = info.is_symmetric || larger * smaller >= 0 ? 0 : std::abs(smaller);
  const double sign = std::copysign(1, larger);
  const double reach = steps - other_side;
  for (double& value : run) value = sign * std::min(sign * value, reach);
  larger = sign * reach;
}

void apply_texture(Random& random, Texture texture, std::span<double> run) {
  const double sign = random.sign();
  const double first = run.front() + random.fraction();
  for (double& value : run) {
    if (texture == Texture::constant) value = first;
    if (texture == Texture::narrow) value = sign * (100 + value / 1024);
    if (value == 0 || texture == Texture::constant || texture == Texture::narrow) continue;
    if (texture == Texture::near_ties && std::abs(value) < 100)
      value += 0.5 + random.pick({0.0, 0.0, 0x1p-12, -0x1p-12, 0.01, -0.01});
    if (texture == Texture::between || texture == Texture::one_sign)
      value += random.uniform(-0.5, 0.5);
    if (texture == Texture::one_sign) value = sign * std::abs(value);
    if (texture == Texture::outlier) value *= random.uniform(0.001, 0.02);
    if (texture == Texture::spread) value *= std::exp2(random.uniform(-12, 0));
  }
  if (texture == Texture::outlier) run[random.below(run.size())] = sign * random.uniform(64, 255);
}

double largest_weight(const Tensor& weights) {
  double largest = 0;
  weights.for_each_run([&](size_t index, size_t begin, size_t end) {
    int32_t codes = 1;
    for (size_t i = begin; i < end; ++i)
      codes = std::max(codes, std::abs(weights.data[i] - weights.zero_point[index]));
    const double offset = weights.offset.empty() ? 0 : std::abs(weights.offset[index]);
    largest = std::max(largest, codes * double{weights.scale[index]} + offset);
  });
  return largest;
}

class FloatValues {
 public:
  FloatValues(Random& random, Case& test, bool is_dense)
      : random_(random),
        test_(test),
        is_dense_(is_dense),
        type_(test.input().dtype),
        depth_(element_count(test.weights.shape) / test.output_channels()) {}

  void draw() {
    using enum Texture;
    if (is_float(type_) && !is_dense_) {
      // In a deep sum, the quantizer's loss on inputs off the grid hides every other error.
      const int on_grid = (test_.quantizer == Quantizer::none ? 30 : 80) * (depth_ > 1024 ? 3 : 1);
      texture_ = random_.weighted<Texture>({{on_grid, grid},
                                            {16, between},
                                            {4, near_ties},
                                            {4, constant},
                                            {4, outlier},
                                            {4, one_sign},
                                            {3, narrow},
                                            {3, spread}});
    }
    draw_codes();
    weight_ = largest_weight(test_.weights);
    // At the unfilled case's input scale, dense sums would often be too large for an f16.
    if (is_dense_ && !is_float(type_) && test_.output.dtype == DType::f16)
      test_.input().scale = {to_scale(draw_step())};
    const double step = is_float(type_) ? draw_step() : test_.input().scale[0];
    if (is_float(type_))
      for_each_input(test_, [&](Tensor& input) { turn_into_floats(step, input); });
    if (test_.bias) draw_bias(step, *test_.bias);
  }

 private:
  // Draws integer codes with the themes of 8-bit cases. A float input is converted afterwards.
  void draw_codes() {
    const bool is_symmetric = info_of(test_.quantizer).is_symmetric;
    for_each_input(test_, [&](Tensor& input) {
      if (!is_float(type_)) return;
      input.dtype = is_symmetric ? DType::s8 : DType::u8;
      input.zero_point = {
          is_symmetric ? 0 : random_.pick({0, 255, static_cast<int32_t>(random_.between(1, 254))})};
    });
    // A quantizer's loss adds up over the weights, so its errors show best when few weights are
    // nonzero.
    const bool tests_quantizer = texture_ != Texture::grid && test_.quantizer != Quantizer::none;
    // One wrong code still shows among this many terms of equal size.
    const double most = is_8_bit(test_.weights.dtype) ? 100 : 400;
    terms_ = static_cast<double>(depth_);
    if (is_dense_) return draw_values(random_, Theme::full, test_);
    const bool is_sparse = random_.chance(terms_ > most ? 0.75 : 0.15);
    Theme theme = is_sparse && random_.chance(0.7) ? Theme::full : draw_theme(random_, test_);
    if (tests_quantizer && random_.chance(0.5)) theme = Theme::few;
    draw_values(random_, theme, test_);
    if (!is_sparse) return;
    terms_ = std::min(terms_, most * random_.pick({0.02, 0.125, 0.5, 1.0, 1.0}));
    for_each_input(test_, [&](Tensor& input) { thin_out(random_, terms_, depth_, input); });
  }

  double typical_sum(double step) const { return 32 * step * weight_ * std::sqrt(terms_); }

  double draw_step() {
    const bool is_tiny = !is_dense_ && random_.chance(0.12);
    double exponent = is_tiny ? random_.uniform(-40, -12) : random_.uniform(-10, 2);
    if (test_.output.max) exponent = std::log2(4 / typical_sum(1)) + random_.uniform(-2, 1);
    if (type_ == DType::f16 || test_.output.dtype == DType::f16 ||
        is_half(info_of(test_.quantizer).step_type))
      exponent = std::min({exponent, 0.0, std::log2(0x1p14 / (512 * weight_ * (terms_ + 8)))});
    const bool is_exact = texture_ == Texture::grid || texture_ == Texture::near_ties;
    return std::exp2(is_exact ? std::floor(exponent) : exponent);
  }

  void turn_into_floats(double step, Tensor& input) {
    std::vector<double> values(input.data.size());
    for (size_t i = 0; i < values.size(); ++i) values[i] = input.data[i] - input.zero_point[0];
    const std::vector<QuantizerRun> runs = quantizer_runs(test_, input);
    input.dtype = type_;
    input.zero_point = {0};
    const double empty_share = runs.size() > 1 && random_.chance(0.15) ? 0.4 : 0.01;
    for (const QuantizerRun& run : runs) {
      const std::span<double> part = std::span(values).subspan(run.begin, run.end - run.begin);
      if (test_.quantizer != Quantizer::none) pin_to_grid(info_of(test_.quantizer), part);
      apply_texture(random_, texture_, part);
      // Each run has a step of its own, so that a kernel which uses another run's step fails.
      const bool is_empty = !is_dense_ && random_.chance(empty_share);
      const double own = is_empty ? 0 : step * random_.pick({1.0, 1.0, 0.5, 2.0});
      for (size_t i = run.begin; i < run.end; ++i) input.set_value(i, values[i] * own);
    }
  }

  void draw_bias(double step, Bias& bias) {
    const double reach =
        std::min(typical_sum(step) * random_.pick({0.0, 0.01, 0.1, 1.0, 1.0, 1.0, 16.0}), 0x1p13);
    bias.data.resize(test_.output_channels());
    for (double& value : bias.data) value = round_to(bias.dtype, random_.uniform(-reach, reach));
  }

  Random& random_;
  Case& test_;
  const bool is_dense_;
  const DType type_;
  const int64_t depth_;
  Texture texture_ = Texture::grid;
  double terms_ = 1;   // A sum has at most about this many nonzero terms.
  double weight_ = 1;  // This is the largest magnitude of a real weight.
};

}  // namespace

void draw_float_values(Random& random, Case& test, bool is_dense) {
  FloatValues(random, test, is_dense).draw();
}

}  // namespace quantcheck
