// The values of a layer with float sums start as integer codes, drawn with the themes of 8-bit
// layers. A float input or a table gets stand-in codes for that, and is converted afterwards.
#include "generators/values/float_values.h"

#include <algorithm>
#include <cmath>

#include "generators/edits/setters.h"
#include "generators/values/codes.h"
#include "generators/values/scales.h"
#include "generators/values/textures.h"
#include "oracle/formats/encoding.h"
#include "oracle/formats/float_range.h"

namespace quantcheck {
namespace {

// Sets most inputs to zero, because the error bound grows with the number of nonzero terms and with
// their sum.
void thin_out(Random& random, double kept_per_sum, int64_t depth, Tensor& input) {
  input.for_each_run([&](size_t index, size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      if (!random.chance(kept_per_sum / static_cast<double>(depth)))
        input.data[i] = input.zero_point[index];
    }
  });
}

// Leaves one extreme value in each stretch of `length`, so that every part of the depth has a term
// that counts.
void thin_out_evenly(Random& random, size_t length, Tensor& input) {
  const size_t kept = random.below(length);
  input.for_each_run([&](size_t index, size_t begin, size_t end) {
    const int32_t zero = input.zero_point[index];
    const int32_t extreme = zero > middle(input.dtype) ? lowest(input.dtype) : highest(input.dtype);
    for (size_t i = begin; i < end; ++i) input.data[i] = i % length == kept ? extreme : zero;
  });
}

// A table's stand-in code is the rank of its value, and the zero point is the rank nearest to 0.
void use_ranks(Tensor& tensor) {
  const std::span<const int32_t> codes = codes_by_value(tensor.dtype);
  std::ranges::fill(tensor.zero_point,
                    std::ranges::find(codes, nearest_code(tensor.dtype, 0)) - codes.begin());
  tensor.dtype = bits_of(tensor.dtype) == 4 ? DType::u4 : DType::u8;
}

void turn_ranks_into_codes(DType type, Tensor& tensor) {
  const std::span<const int32_t> codes = codes_by_value(type);
  for (int32_t& code : tensor.data) code = codes[std::min<size_t>(code, codes.size() - 1)];
  std::ranges::fill(tensor.zero_point, 0);
  tensor.dtype = type;
}

double largest_weight(const Tensor& weights) {
  double largest = 0;
  weights.for_each_run([&](size_t index, size_t begin, size_t end) {
    const auto [low, high] =
        std::ranges::minmax(std::span(weights.data).subspan(begin, end - begin));
    const int32_t zero = weights.zero_point[index];
    const double codes = has_table(weights.dtype) ? largest_value(weights.dtype)
                                                  : std::max({high - zero, zero - low, 1});
    const double offset = weights.offset.empty() ? 0 : std::abs(weights.offset[index]);
    largest = std::max(largest, codes * std::abs(weights.scale[index]) + offset);
  });
  return largest > 0 ? largest : 1;
}

class FloatValues {
 public:
  FloatValues(Random& random, Case& test, bool is_dense)
      : random_(random),
        test_(test),
        is_dense_(is_dense),
        type_(test.input().dtype),
        block_(test.input().block),
        depth_(element_count(test.weights.shape) / test.output_channels()) {}

  void draw() {
    if (test_.quantizer != Quantizer::none) texture_ = Texture::level;
    if (is_float(type_) && !is_dense_) texture_ = draw_texture(random_, test_.quantizer, depth_);
    draw_codes();
    weight_ = largest_weight(test_.weights);
    const bool has_one_scale = !is_float(type_) && block_ == 0;
    // At the unfilled case's input scale, dense sums would often be too large for an f16.
    if (is_dense_ && has_one_scale && test_.output.dtype == DType::f16)
      test_.input().scale = {to_scale(draw_step() * table_factor(type_))};
    double step = has_one_scale ? test_.input().scale[0] / table_factor(type_) : draw_step();
    for_each_input(test_, [&](Tensor& input) {
      if (is_float(type_)) turn_into_floats(step, input);
      if (input.has_block_scales()) draw_input_scales(step, input);
    });
    if (test_.sums == Sums::f16) step *= fit_f16_sums();
    if (test_.bias) draw_bias(step, *test_.bias);
    if (is_dense_) return;
    draw_empty_blocks(random_, test_.weights);
    for_each_input(test_, [&](Tensor& input) { draw_empty_blocks(random_, input); });
  }

 private:
  void draw_codes() {
    const DType weight_type = test_.weights.dtype;
    const bool is_symmetric = info_of(test_.quantizer).is_symmetric;
    for_each_input(test_, [&](Tensor& input) {
      if (has_table(type_)) use_ranks(input);
      if (!is_float(type_)) return;
      input.dtype = is_symmetric ? DType::s8 : DType::u8;
      input.block = 0;
      input.zero_point = {
          is_symmetric ? 0 : random_.pick({0, 255, static_cast<int32_t>(random_.between(1, 254))})};
    });
    if (has_table(weight_type)) use_ranks(test_.weights);
    draw_integers();
    if (has_table(weight_type)) turn_ranks_into_codes(weight_type, test_.weights);
    for_each_input(test_, [&](Tensor& input) {
      if (has_table(type_)) turn_ranks_into_codes(type_, input);
      if (input.encoding != Encoding::none) std::ranges::replace(input.data, INT8_MIN, -INT8_MAX);
    });
  }

  void draw_dense_integers() {
    draw_values(random_, Theme::full, test_);
    if (test_.sums != Sums::f16 || depth_ <= kMostF16Terms) return;
    terms_ = kMostF16Terms;
    for_each_input(test_,
                   [&](Tensor& input) { thin_out_evenly(random_, depth_ / kMostF16Terms, input); });
  }

  void draw_integers() {
    terms_ = static_cast<double>(depth_);
    if (is_dense_) return draw_dense_integers();
    const bool is_lossy = test_.quantizer != Quantizer::none &&
                          (texture_ != Texture::level || info_of(test_.quantizer).clips);
    // One wrong code still shows among this many terms of equal size.
    double most = bits_of(test_.weights.dtype) > 4 ? 100 : 400;
    if (is_lossy) most /= 8;
    if (test_.sums == Sums::f16) most = kMostF16Terms;
    const bool is_sparse = random_.chance(terms_ > most ? 0.75 : 0.15);
    Theme theme = is_sparse && random_.chance(0.7) ? Theme::full : draw_theme(random_, test_);
    // A quantizer's loss adds up over the weights, so its small errors show best when few weights
    // are nonzero.
    const bool tests_rounding =
        is_lossy && texture_ != Texture::grid && texture_ != Texture::tied_ends;
    if (tests_rounding && random_.chance(0.5)) return draw_values(random_, Theme::few, test_);
    draw_values(random_, theme, test_);
    if (!is_sparse) return;
    terms_ = std::min(terms_, std::max(most * random_.pick({0.02, 0.125, 0.5, 1.0, 1.0}), 2.0));
    for_each_input(test_, [&](Tensor& input) { thin_out(random_, terms_, depth_, input); });
  }

  double typical_sum(double step) const { return 32 * step * weight_ * std::sqrt(terms_); }

  double draw_step() {
    const bool has_f16_scales = test_.input().scale_type == DType::f16;
    const bool is_tiny = !is_dense_ && random_.chance(0.12);
    double exponent =
        is_tiny ? random_.uniform(has_f16_scales ? -22 : -40, -12) : random_.uniform(-10, 2);
    if (test_.output.max) exponent = std::log2(4 / typical_sum(1)) + random_.uniform(-2, 1);
    if (type_ == DType::f16 || test_.output.dtype == DType::f16 || has_f16_scales ||
        keeps_f16_block_sums(test_))
      exponent = std::min({exponent, 0.0, std::log2(0x1p14 / (512 * weight_ * (terms_ + 8)))});
    // A power of two keeps whole steps and ties exact.
    const bool is_exact = texture_ == Texture::near_ties ||
                          (texture_ <= Texture::tied_ends && (is_dense_ || random_.chance(0.7)));
    return std::exp2(is_exact ? std::floor(exponent) : exponent);
  }

  // Each run has a step of its own, so that a kernel which uses another run's step fails.
  double draw_own_step(double step) { return step * random_.pick({1.0, 1.0, 0.5, 2.0}); }

  double draw_share_of_empty_runs(size_t runs) {
    return is_dense_ ? 0 : (runs > 1 && random_.chance(0.15) ? 0.4 : 0.01);
  }

  void turn_into_floats(double step, Tensor& input) {
    std::vector<double> values(input.data.size());
    for (size_t i = 0; i < values.size(); ++i) values[i] = input.data[i] - input.zero_point[0];
    input.dtype = type_;
    input.zero_point = {0};
    input.block = test_.input().block = block_;
    const std::vector<QuantizerRun> runs = quantizer_runs(test_, input);
    const double empty_share = draw_share_of_empty_runs(runs.size());
    for (const QuantizerRun& run : runs) {
      apply_texture(random_, texture_, test_.quantizer,
                    std::span(values).subspan(run.begin, run.end - run.begin));
      const double own = random_.chance(empty_share) ? 0 : draw_own_step(step);
      for (size_t i = run.begin; i < run.end; ++i) input.set_value(i, values[i] * own);
    }
  }

  void draw_input_scales(double step, Tensor& input) {
    const bool may_be_zero = block_ != kWholeRow && input.scale_type != DType::e8m0;
    const double empty_share = may_be_zero ? draw_share_of_empty_runs(input.scale.size()) : 0;
    for (float& scale : input.scale) {
      const double own =
          draw_own_step(step) * table_factor(type_) * draw_input_sign(random_, input);
      scale = random_.chance(empty_share) ? 0 : static_cast<float>(own);
    }
    round_scales(input);
  }

  // Scales the inputs down by a power of two if f16 could overflow, and returns that factor.
  double fit_f16_sums() {
    double largest = 0;
    for_each_input(test_, [&](const Tensor& input) {
      largest = std::max(largest, largest_partial_sum(test_, input));
    });
    if (largest <= kMostF16Sum / 2) return 1;
    const double factor = std::exp2(std::floor(std::log2(kMostF16Sum / 2 / largest)));
    for_each_input(test_, [&](Tensor& input) {
      for (size_t i = 0; i < input.data.size() && is_float(type_); ++i)
        input.set_value(i, input.value(i) * factor);
      if (is_float(type_)) return;
      for (float& scale : input.scale) scale *= static_cast<float>(factor);
      round_scales(input);
    });
    return factor;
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
  const int64_t block_;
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
