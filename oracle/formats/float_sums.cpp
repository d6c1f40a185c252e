// This file bounds the error of a kernel that adds floats.
//
// A layer with a float input, blocks, offsets or a table has no single integer sum. Each kernel
// adds floats in an order of its own, and may quantize the input first, so correct kernels give
// different results. No fixed tolerance would do: if the terms cancel, the error can be far larger
// than the result. So each output gets its real sum, computed in double precision from the
// unquantized input, and its own bound on the error. The bound adds up what a correct kernel may
// lose:
//
// - in the roundings of its sums, which are relative to the magnitudes of the terms;
// - by quantizing the input, as real_input.cpp works out;
// - by summing the term for the input's zero point separately;
// - by keeping the weights, the sums of the input's blocks or the result in a 16-bit float;
// - to underflow, if it sums in f16.
//
// "Float sums" in docs/arithmetic.md derives each of these terms.
//
// Nearly every term is a sum of products of a factor from the row and a factor from the output
// channel, so matrix products compute the bounds as well as the sums:
//
//   sums   = inputs x weights
//   bounds = losses x |weights| + row factors x channel factors
//
// A row and a channel each have a factor for the roundings in each block of the weights. They have
// another for each block if there are 16-bit terms, and then one for the input's zero point and one
// for underflow. The terms for the bias are added afterwards. The losses are multiplied in float32,
// which takes half the time, and that product is widened by its own rounding error.
//
// Invariants:
// - A bound holds for every order of addition, and depends only on the case, never on the kernel.
// - A bound covers the result before its clamp and its last rounding, which the judge applies.
// - The bounds assume that nothing overflows, and that float32 does not underflow. float_range.cpp
//   keeps other cases from kernels.
#include "oracle/formats/float_sums.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "oracle/formats/quantizer.h"
#include "oracle/formats/real_input.h"
#include "oracle/operator.h"
#include "oracle/operators/layer/sums.h"
#include "oracle/vectorized.h"

namespace quantcheck {
namespace {

constexpr double kF32Roundoff = 0x1p-24;
constexpr double kF16Roundoff = 0x1p-11;
constexpr double kF16Underflow = 0x1p-25;  // Rounding a subnormal f16 loses at most this.
// A term takes at most this many roundings for its scales, its quantizer's step and its
// conversions.
constexpr double kRoundingsOfTerm = 16;
constexpr int64_t kPatchElements = 1 << 20;
constexpr int64_t kWeightElements = 1 << 18;

// Bounds the relative error of a term that passes through this many roundings.
double growth(double roundings, double roundoff) { return std::expm1(roundings * roundoff); }

// A Channel is the part of the weights that one output channel has.
struct Channel {
  const int32_t* codes;
  const float* table;  // This is null for integer codes.
  int32_t code_mask;
  const float* scale;
  const int32_t* zero_point;
  const float* offset;  // This is null if there are no offsets.
};

QUANTCHECK_VECTORIZED void dequantize(const Channel channel, int64_t depth, int64_t block,
                                      double* __restrict reals) {
  for (int64_t b = 0, begin = 0; begin < depth; ++b, begin += block) {
    const int64_t end = std::min(begin + block, depth);
    const int32_t zero = channel.zero_point[b];
    const double scale = channel.scale[b];
    const double offset = channel.offset != nullptr ? channel.offset[b] : 0;
    for (int64_t i = begin; i < end && channel.table == nullptr; ++i)
      reals[i] = (channel.codes[i] - zero) * scale + offset;
    for (int64_t i = begin; i < end && channel.table != nullptr; ++i)
      reals[i] = channel.table[channel.codes[i] & channel.code_mask] * scale + offset;
  }
}

QUANTCHECK_VECTORIZED void take_magnitudes(const double* __restrict values,
                                           float* __restrict magnitudes, size_t count) {
  for (size_t i = 0; i < count; ++i) magnitudes[i] = static_cast<float>(std::abs(values[i]));
}

// Roundings lists a value, and then its rounding to a type if that is another finite number.
class Roundings {
 public:
  Roundings(DType type, double value, bool may_round = true)
      : values_{value, may_round ? round_to(type, value) : value} {}
  const double* begin() const { return values_.data(); }
  const double* end() const {
    return begin() + (values_[0] != values_[1] && std::isfinite(values_[1]) ? 2 : 1);
  }

 private:
  std::array<double, 2> values_;
};

// Returns the most that any weight of a block changes if a kernel first converts it to the 16-bit
// float `type`. `index` is that of the block's parameters.
double largest_rounding(DType type, const Tensor& w, size_t index, std::span<const double> reals) {
  const double scale = w.scale[index];
  const double offset = w.offset.empty() ? 0 : w.offset[index];
  // One FMA adds code x scale to a rounded constant. Signed codes may have been made unsigned.
  double constant_error = 0;
  for (const int32_t shift : {0, -lowest(w.dtype)}) {
    const double constant = offset - (w.zero_point[index] + shift) * scale;
    constant_error = std::max(constant_error, std::abs(round_to(type, constant) - constant));
  }
  const Roundings scales(type, scale);
  const Roundings offsets(type, offset);
  double largest = 0;
  for (const double real : reals) {
    const auto include = [&](double rounded) {
      largest = std::max(largest, std::abs(round_to(type, rounded) - real));
    };
    // The code's value, the scale, the offset and the product may each be held in that type.
    const double value = scale != 0 ? (real - offset) / scale : 0;
    for (const double factor : Roundings(type, value, has_table(w.dtype))) {
      for (const double held_scale : scales) {
        for (const double product : Roundings(type, factor * held_scale, offset != 0)) {
          for (const double held_offset : offsets) include(product + held_offset);
        }
      }
    }
    if (constant_error > 0)
      largest =
          std::max(largest, constant_error + half_spacing(type, std::abs(real) + constant_error));
  }
  return largest;
}

// FloatSums computes the sums and the bounds for one tile of rows and channels at a time.
class FloatSums {
 public:
  FloatSums(const Case& test, const Tensor& input, Reference& reference)
      : test_(test),
        weights_(test.weights),
        reference_(reference),
        geometry_(geometry_of(test, input)),
        input_(real_input(test, input)) {}

  void run() {
    const Geometry& g = geometry_;
    reference_.sums.resize(g.rows() * g.output_channels());
    reference_.bounds.resize(reference_.sums.size());
    const int64_t tile_rows = std::max<int64_t>(kPatchElements / depth_, 1);
    const int64_t tile_channels = std::max<int64_t>(kWeightElements / depth_, 1);
    Patches patches(g);
    std::vector<int64_t> pixels;
    for (first_row_ = 0; first_row_ < g.rows(); first_row_ += rows_) {
      rows_ = std::min(tile_rows, g.rows() - first_row_);
      pixels.clear();
      for (int64_t row = first_row_; row < first_row_ + rows_; ++row)
        std::ranges::copy(patches.sources(row), std::back_inserter(pixels));
      for (int64_t group = 0; group < g.groups; ++group) {
        load_rows(pixels, group);
        for (int64_t c = 0; c < g.group_outputs; c += tile_channels)
          add_channels(group * g.group_outputs + c, std::min(tile_channels, g.group_outputs - c));
      }
    }
  }

 private:
  void gather(std::span<const int64_t> pixels, int64_t group, const std::vector<double>& source,
              std::vector<double>& patches) const {
    const int64_t count = geometry_.group_inputs;
    patches.assign(source.empty() ? 0 : rows_ * depth_, 0);
    for (size_t tap = 0; tap < pixels.size() && !source.empty(); ++tap) {
      if (pixels[tap] == Patches::kPadding) continue;
      std::copy_n(&source[(pixels[tap] * geometry_.groups + group) * count], count,
                  &patches[tap * count]);
    }
  }

  // Returns the number of pieces into which the blocks of both operands cut a row.
  int64_t count_pieces() const {
    const int64_t own = input_block(test_);
    if (own == 0 || own % block_ == 0 || own >= depth_) return blocks_;
    return (depth_ + own - 1) / own + (block_ % own == 0 ? 0 : blocks_);
  }

  void load_rows(std::span<const int64_t> pixels, int64_t group) {
    gather(pixels, group, input_.values, values_);
    gather(pixels, group, input_.losses, losses_);
    gather(pixels, group, input_.step_losses, step_losses_);
    row_factors_.assign(rows_ * factors_, 0);
    row_growth_.resize(rows_);
    row_losses_.resize(losses_.empty() && !rounds_by_weight_ ? 0 : rows_ * depth_);
    for (int64_t row = 0; row < rows_; ++row) load_row(row, &row_factors_[row * factors_]);
  }

  void load_row(int64_t row, double* factors) {
    const auto loss_at = [&](int64_t i) { return losses_.empty() ? 0 : losses_[i]; };
    double terms = 0;  // Adding a zero rounds nothing.
    for (int64_t b = 0; b < blocks_; ++b) {
      double size = 0;
      double step_loss = 0;
      for (int64_t k = b * block_, i = row * depth_ + k; k < std::min((b + 1) * block_, depth_);
           ++k, ++i) {
        size += std::abs(values_[i]) + loss_at(i);
        step_loss += step_losses_.empty() ? 0 : step_losses_[i];
        terms += values_[i] != 0 ? 1 : 0;
      }
      factors[b] = size;
      if (!has_half_terms_) continue;
      // The f16 sum of a block multiplies the offset. That sum uses the unrounded step, so the
      // offset cancels none of the error from rounding the step.
      const int64_t pieces_of_block = (pieces_ - 1) / blocks_ + 1;
      const double underflow = kF16Underflow * static_cast<double>(pieces_of_block);
      factors[blocks_ + b] =
          size > 0 && keeps_block_sums_ ? size + (underflow + step_loss) / kF16Roundoff : size;
    }
    const auto pieces = static_cast<double>(pieces_);
    const double roundings = terms + 2 * std::min(terms, pieces) + kRoundingsOfTerm;
    const double relative = row_growth_[row] = growth(roundings, roundoff_);
    for (int64_t b = 0; b < blocks_; ++b) factors[b] *= relative;
    if (!input_.zero_terms.empty()) {
      const int64_t run = (first_row_ + row) / (geometry_.rows() / std::ssize(input_.zero_terms));
      factors[factors_ - 2] =
          growth(2 * pieces + kRoundingsOfTerm, kF32Roundoff) * input_.zero_terms[run];
    }
    // Each term has its own products, and each may underflow.
    if (test_.sums == Sums::f16)
      factors[factors_ - 1] = kF16Underflow * (1 + relative) * (roundings + 2 * terms);
    const double widening = 1 + growth(terms + 4, kF32Roundoff);
    for (int64_t i = row * depth_; i < (row + 1) * depth_ && !row_losses_.empty(); ++i) {
      const double rounding =
          rounds_by_weight_ ? relative * (std::abs(values_[i]) + loss_at(i)) : 0;
      row_losses_[i] = static_cast<float>((loss_at(i) + rounding) * widening);
    }
  }

  void load_channel(int64_t channel, double* reals, double* factors) const {
    const size_t first = test_.parameter_index(channel);
    const float* offsets = weights_.offset.empty() ? nullptr : &weights_.offset[first];
    dequantize({&weights_.data[channel * depth_], table_, highest(weights_.dtype),
                &weights_.scale[first], &weights_.zero_point[first], offsets},
               depth_, block_, reals);
    double total = 0;
    double largest = 1;
    for (int64_t b = 0; b < blocks_; ++b) {
      const std::span<const double> part(reals + b * block_, std::min(block_, depth_ - b * block_));
      const double offset = offsets != nullptr ? offsets[b] : 0;
      const double reach = code_reach_ * std::abs(weights_.scale[first + b]) + std::abs(offset);
      factors[b] = rounds_by_weight_ ? 2 * std::abs(offset) : reach;
      largest = std::max(largest, reach);
      for (size_t k = 0; k < part.size() && !input_.zero_terms.empty(); ++k)
        total += std::abs(part[k] - offset) + std::abs(offset);
      if (!has_half_terms_) continue;
      double& error = factors[blocks_ + b] =
          keeps_block_sums_ ? kF16Roundoff * std::abs(offset) : 0;
      if (is_half(test_.input().dtype))
        error += largest_rounding(test_.input().dtype, weights_, first + b, part);
      // A scale, an offset or a weight may underflow before it meets the input.
      if (test_.sums == Sums::f16) error += kF16Underflow * (code_reach_ + 3);
    }
    factors[factors_ - 2] = total;
    factors[factors_ - 1] = largest;
  }

  template <class Number, class Use>
  void multiply(void (*product_of)(const Number*, const Number*, Number*, int64_t, int64_t,
                                   int64_t),
                const std::vector<Number>& rows, const std::vector<Number>& channels, int64_t first,
                int64_t count, const Use& use) {
    std::vector<Number> product(rows_ * count);
    product_of(rows.data(), channels.data(), product.data(), rows_, std::ssize(rows) / rows_,
               count);
    for (int64_t row = 0; row < rows_; ++row) {
      const int64_t start = (first_row_ + row) * geometry_.output_channels() + first;
      for (int64_t c = 0; c < count; ++c) use(start + c, product[row * count + c], row, first + c);
    }
  }

  void add_channels(int64_t first, int64_t count) {
    reals_.resize(count * depth_);
    magnitudes_.resize(row_losses_.empty() ? 0 : reals_.size());
    channel_factors_.resize(count * factors_);
    for (int64_t c = 0; c < count; ++c) {
      load_channel(first + c, &reals_[c * depth_], &channel_factors_[c * factors_]);
      if (!magnitudes_.empty())
        take_magnitudes(&reals_[c * depth_], &magnitudes_[c * depth_], depth_);
    }
    const InnerLoops& loops = *usable_inner_loops().front();
    std::vector<double>& sums = reference_.sums;
    std::vector<double>& bounds = reference_.bounds;
    multiply(loops.multiply, values_, reals_, first, count,
             [&](int64_t i, double sum, int64_t, int64_t) { sums[i] = sum; });
    if (!row_losses_.empty()) {
      multiply(loops.multiply_floats, row_losses_, magnitudes_, first, count,
               [&](int64_t i, double loss, int64_t, int64_t) { bounds[i] = loss; });
    }
    // The sum may become a 16-bit float before the bias is added.
    const bool rounds_twice = test_.bias && is_half(test_.output.dtype);
    multiply(loops.multiply, row_factors_, channel_factors_, first, count,
             [&](int64_t i, double error, int64_t row, int64_t channel) {
               bounds[i] +=
                   error + row_growth_[row] * std::abs(reference_.scalings[channel].real_bias);
               if (rounds_twice)
                 bounds[i] += half_spacing(test_.output.dtype, std::abs(sums[i]) + bounds[i]);
             });
  }

  const Case& test_;
  const Tensor& weights_;
  Reference& reference_;
  const Geometry geometry_;
  const RealInput input_;
  const int64_t depth_ = geometry_.depth();
  const int64_t blocks_ = weights_.blocks_per_row();
  const int64_t block_ = weights_.block > 0 ? weights_.block : depth_;
  const int64_t pieces_ = count_pieces();
  const double roundoff_ = test_.sums == Sums::f16 ? kF16Roundoff : kF32Roundoff;
  const bool keeps_block_sums_ = keeps_f16_block_sums(test_) && !weights_.offset.empty();
  const bool has_half_terms_ =
      keeps_block_sums_ || is_half(test_.input().dtype) || test_.sums == Sums::f16;
  const int64_t factors_ = (has_half_terms_ ? 2 : 1) * blocks_ + 2;
  const float* const table_ = has_table(weights_.dtype) ? table_of(weights_.dtype).data() : nullptr;
  // A kernel may sum the codes and the zero points separately, and may shift both by half their
  // range.
  const double code_reach_ = 2 * value_span(weights_.dtype);
  // Nothing shifts an fp8 weight, so its roundings are relative to its own magnitude.
  const bool rounds_by_weight_ = is_fp8(weights_.dtype);

  // These members describe the current tile.
  int64_t first_row_ = 0;
  int64_t rows_ = 0;
  std::vector<double> values_;
  std::vector<double> losses_;
  std::vector<double> step_losses_;
  std::vector<float> row_losses_;
  std::vector<double> row_factors_;
  std::vector<double> row_growth_;
  std::vector<double> reals_;
  std::vector<float> magnitudes_;
  std::vector<double> channel_factors_;
};

}  // namespace

void add_float_sums(const Case& test, const Tensor& input, Reference& reference) {
  FloatSums(test, input, reference).run();
}

}  // namespace quantcheck
