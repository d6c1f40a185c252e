// This file bounds the error of a kernel that adds floats.
//
// A layer with a float input, blocks or offsets has no single integer sum. Each kernel adds float32
// terms in an order of its own, and may quantize the input first, so correct kernels give different
// results. No fixed tolerance would do: if the terms cancel, the error can be far larger than the
// result. So each output gets its real sum, computed in double precision from the unquantized
// input, and its own bound on the error. The bound adds up what a correct kernel may lose:
//
// - in float32 roundings, which are relative to the magnitudes of the terms, in any order of
//   addition;
// - by quantizing the input, which moves each value to the nearest multiple of its step;
// - by summing the term for the input's zero point separately;
// - by keeping the weights, the steps or the sum in a 16-bit float.
//
// "Float sums" in docs/arithmetic.md derives each of these terms.
//
// Nearly every term is a sum of products of a factor from the row and a factor from the output
// channel, so matrix products compute the bounds as well as the sums:
//
//   sums   = inputs x weights
//   bounds = quantizer losses x |weights| + row factors x channel factors
//
// A row and a channel each have two factors for every block, one for the float32 roundings and one
// for the 16-bit ones, and a last factor for the input's zero point. The terms for the bias are
// added afterwards.
//
// Invariants:
// - A bound holds for every order of addition, and depends only on the case, never on the kernel.
// - A bound covers the result before its clamp and its last rounding, which the judge applies.
// - The bounds assume that float32 neither overflows nor underflows. operators/layer/breach.cpp
//   keeps other cases from kernels.
#include "oracle/formats/float_sums.h"

#include <algorithm>
#include <cmath>

#include "oracle/formats/quantizer.h"
#include "oracle/operator.h"
#include "oracle/operators/layer/sums.h"
#include "oracle/vectorized.h"

namespace quantcheck {
namespace {

constexpr double kUnitRoundoff = 0x1p-24;
// A term takes at most this many roundings for its scales, its quantizer's step and its
// conversions.
constexpr double kRoundingsOfTerm = 16;
constexpr int64_t kPatchElements = 1 << 20;
constexpr int64_t kWeightElements = 1 << 19;

// Bounds the relative error of a term that passes through this many float32 roundings.
double growth(double roundings) { return std::expm1(roundings * kUnitRoundoff); }

// Bounds half the distance between neighbouring 16-bit floats of this magnitude.
double half_spacing(DType type, double magnitude) {
  const TypeInfo& info = info_of(type);
  return std::ldexp(std::max(magnitude, std::ldexp(1, 1 - info.max_exponent)), -info.precision);
}

struct RealInput {
  std::vector<double> values;
  // Quantizing may move each value this far. The list is empty if no value moves.
  std::vector<double> losses;
  // For each run, this bounds the real value of a code plus its zero point. The list is empty if
  // the input has no zero point.
  std::vector<double> zero_terms;
  // For each run, this is the part of its losses that comes from rounding the step.
  std::vector<double> step_losses;
};

RealInput real_input(const Case& test, const Tensor& input) {
  RealInput real{std::vector<double>(input.data.size())};
  for (size_t i = 0; i < input.data.size(); ++i)
    real.values[i] = (input.value(i) - input.zero_point[0]) * input.scale[0];
  if (!is_float(input.dtype)) real.zero_terms = {2.0 * 255 * input.scale[0]};
  if (test.quantizer == Quantizer::none) return real;
  const QuantizerInfo& info = info_of(test.quantizer);
  real.losses.resize(real.values.size());
  for (const QuantizerRun& run : quantizer_runs(test, input)) {
    // Libraries give a run of zeros the step 1.
    if (!info.is_symmetric) real.zero_terms.push_back(2.0 * 255 * (run.step > 0 ? run.step : 1));
    const double step_error =
        is_half(info.step_type) ? std::abs(round_to(info.step_type, run.step) - run.step) : 0;
    real.step_losses.push_back(0);
    for (size_t i = run.begin; i < run.end && run.step > 0; ++i) {
      const double steps = real.values[i] / run.step;
      const double step_loss = steps == 0 ? 0 : (std::abs(steps) + 0.5) * step_error;
      real.losses[i] = std::abs(real.values[i] - std::nearbyint(steps) * run.step) + step_loss;
      real.step_losses.back() += step_loss;
    }
  }
  if (std::ranges::count(real.losses, 0) == std::ssize(real.losses)) real.losses.clear();
  return real;
}

// Returns the sum of |code - zero|.
QUANTCHECK_VECTORIZED int64_t dequantize(const int32_t* __restrict codes, int32_t zero,
                                         double scale, double offset, double* __restrict reals,
                                         int64_t count) {
  int64_t total = 0;
  for (int64_t i = 0; i < count; ++i) {
    reals[i] = (codes[i] - zero) * scale + offset;
    total += std::abs(codes[i] - zero);
  }
  return total;
}

// FloatSums computes the sums and the bounds for one tile of rows and channels at a time.
class FloatSums {
 public:
  FloatSums(const Case& test, const Tensor& input, Reference& reference)
      : test_(test),
        reference_(reference),
        geometry_(geometry_of(test, input)),
        input_(real_input(test, input)),
        depth_(geometry_.depth()),
        blocks_(test.weights.blocks_per_channel()),
        block_(test.weights.block > 0 ? test.weights.block : depth_),
        factors_(2 * blocks_ + 1) {}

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

  void load_rows(std::span<const int64_t> pixels, int64_t group) {
    gather(pixels, group, input_.values, values_);
    gather(pixels, group, input_.losses, losses_);
    row_factors_.assign(rows_ * factors_, 0);
    row_growth_.resize(rows_);
    const auto blocks = static_cast<double>(blocks_);
    for (int64_t row = 0; row < rows_; ++row) {
      double* factors = &row_factors_[row * factors_];
      double terms = 0;  // Adding a zero rounds nothing.
      for (int64_t b = 0; b < blocks_; ++b) {
        double size = 0;
        for (int64_t k = b * block_, i = row * depth_ + k; k < std::min((b + 1) * block_, depth_);
             ++k, ++i) {
          size += std::abs(values_[i]) + (losses_.empty() ? 0 : losses_[i]);
          terms += values_[i] != 0 ? 1 : 0;
        }
        factors[b] = size;
        // A kernel that keeps its steps in f16 also keeps each block's input sum in f16, to
        // multiply the offsets by. That sum uses the unrounded step, so an offset cancels none of
        // the error from rounding the step.
        factors[blocks_ + b] =
            size > 0 && keeps_f16_sums()
                ? std::max(size, 0x1p-14) +
                      0x1p11 * input_.step_losses[(first_row_ + row) * blocks_ + b]
                : size;
      }
      row_growth_[row] = growth(terms + 2 * std::min(terms, blocks) + kRoundingsOfTerm);
      for (int64_t b = 0; b < blocks_; ++b) factors[b] *= row_growth_[row];
      if (input_.zero_terms.empty()) continue;
      const int64_t run = (first_row_ + row) / (geometry_.rows() / std::ssize(input_.zero_terms));
      factors[2 * blocks_] = growth(2 * blocks + kRoundingsOfTerm) * input_.zero_terms[run];
    }
  }

  bool keeps_f16_sums() const { return is_half(info_of(test_.quantizer).step_type); }

  // Returns the most that any of these weights changes if a kernel first converts it to the input's
  // 16-bit float type.
  double largest_rounding(const double* reals, int64_t count, double offset) const {
    const DType type = test_.input().dtype;
    double largest = 0;
    for (int64_t k = 0; k < count && is_half(type); ++k) {
      const double rounded = round_to(type, round_to(type, reals[k] - offset) + offset);
      largest = std::max(largest, std::abs(rounded - reals[k]));
    }
    return largest;
  }

  void load_channel(int64_t channel, double* reals, double* factors) const {
    const Tensor& weights = test_.weights;
    // A kernel may sum the codes and the zero points separately, and may shift both by half their
    // range.
    const double largest_codes = 2.0 * (highest(weights.dtype) - lowest(weights.dtype));
    factors[2 * blocks_] = 0;
    for (int64_t b = 0; b < blocks_; ++b) {
      const size_t index = test_.parameter_index(channel) + b;
      const int64_t count = std::min(block_, depth_ - b * block_);
      const double scale = weights.scale[index];
      const double offset = weights.offset.empty() ? 0 : weights.offset[index];
      const int64_t total = dequantize(&weights.data[channel * depth_ + b * block_],
                                       weights.zero_point[index], scale, offset, reals, count);
      factors[b] = scale * largest_codes + std::abs(offset);
      factors[blocks_ + b] = largest_rounding(reals, count, offset) +
                             (keeps_f16_sums() ? 0x1p-11 * std::abs(offset) : 0);
      factors[2 * blocks_] +=
          scale * static_cast<double>(total) + std::abs(offset) * static_cast<double>(count);
      reals += count;
    }
  }

  template <class Use>
  void multiply(const std::vector<double>& rows, const std::vector<double>& channels, int64_t first,
                int64_t count, const Use& use) {
    product_.resize(rows_ * count);
    usable_inner_loops().front()->multiply(rows.data(), channels.data(), product_.data(), rows_,
                                           std::ssize(rows) / rows_, count);
    for (int64_t row = 0; row < rows_; ++row) {
      const int64_t start = (first_row_ + row) * geometry_.output_channels() + first;
      for (int64_t c = 0; c < count; ++c) use(start + c, product_[row * count + c], row, first + c);
    }
  }

  void add_channels(int64_t first, int64_t count) {
    weights_.resize(count * depth_);
    channel_factors_.resize(count * factors_);
    for (int64_t c = 0; c < count; ++c)
      load_channel(first + c, &weights_[c * depth_], &channel_factors_[c * factors_]);
    std::vector<double>& sums = reference_.sums;
    std::vector<double>& bounds = reference_.bounds;
    multiply(values_, weights_, first, count,
             [&](int64_t i, double sum, int64_t, int64_t) { sums[i] = sum; });
    if (!losses_.empty()) {
      for (double& weight : weights_) weight = std::abs(weight);
      multiply(losses_, weights_, first, count,
               [&](int64_t i, double loss, int64_t, int64_t) { bounds[i] = loss; });
    }
    // The sum may become a 16-bit float before the bias is added.
    const bool rounds_twice = test_.bias && is_half(test_.output.dtype);
    multiply(row_factors_, channel_factors_, first, count,
             [&](int64_t i, double error, int64_t row, int64_t channel) {
               bounds[i] +=
                   error + row_growth_[row] * std::abs(reference_.scalings[channel].real_bias);
               if (rounds_twice)
                 bounds[i] += half_spacing(test_.output.dtype, std::abs(sums[i]) + bounds[i]);
             });
  }

  const Case& test_;
  Reference& reference_;
  const Geometry geometry_;
  const RealInput input_;
  const int64_t depth_;
  const int64_t blocks_;
  const int64_t block_;
  const int64_t factors_;

  // These members describe the current tile.
  int64_t first_row_ = 0;
  int64_t rows_ = 0;
  std::vector<double> values_;
  std::vector<double> losses_;
  std::vector<double> row_factors_;
  std::vector<double> row_growth_;
  std::vector<double> weights_;
  std::vector<double> channel_factors_;
  std::vector<double> product_;
};

}  // namespace

void add_float_sums(const Case& test, const Tensor& input, Reference& reference) {
  FloatSums(test, input, reference).run();
}

}  // namespace quantcheck
