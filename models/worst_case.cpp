#include "models/worst_case.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "oracle/contract.h"
#include "oracle/formats/quantizer.h"
#include "oracle/operator.h"

namespace quantcheck {
namespace {

using Position = std::array<int64_t, kMaxSpatialRank>;

// Tells which input pixel each tap reads. Unlike Patches, it needs no time or memory in proportion
// to the size of the image.
class Taps {
 public:
  explicit Taps(const Geometry& geometry) : g_(geometry) {}

  // Returns the first output pixel at which both taps are past the start of the image.
  Position first_with(int64_t tap, int64_t other) const {
    Position position{};
    for (int i = 0; i < g_.rank; ++i) {
      position[i] = std::min(std::max(first(i, along(tap, i)), first(i, along(other, i))),
                             g_.output_size(i) - 1);
    }
    return position;
  }

  // Returns the first output pixel at which as many taps as possible meet the image.
  Position fullest() const {
    return first_with(0, g_.op == Op::conv_transpose ? g_.taps() - 1 : 0);
  }

  // Returns -1 if the tap reads padding.
  int64_t pixel(const Position& position, int64_t tap) const {
    int64_t index = 0;
    for (int i = 0; i < g_.rank; ++i) {
      const Axis& a = g_.axes[i];
      const int64_t shift = along(tap, i) * a.dilation - a.pad_begin;
      const bool transposed = g_.op == Op::conv_transpose;
      if (transposed && (position[i] - shift) % a.stride != 0) return -1;
      const int64_t source =
          transposed ? (position[i] - shift) / a.stride : position[i] * a.stride + shift;
      if (source < 0 || source >= a.size) return -1;
      index = index * a.size + source;
    }
    return index;
  }

 private:
  int64_t along(int64_t tap, int axis) const {
    for (int i = g_.rank - 1; i > axis; --i) tap /= g_.axes[i].kernel;
    return tap % g_.axes[axis].kernel;
  }

  int64_t first(int axis, int64_t tap) const {
    const Axis& a = g_.axes[axis];
    const int64_t shift = tap * a.dilation - a.pad_begin;
    if (g_.op != Op::conv_transpose) return shift >= 0 ? 0 : (a.stride - 1 - shift) / a.stride;
    return shift >= 0 ? shift : (shift % a.stride + a.stride) % a.stride;
  }

  Geometry g_;
};

class PairSearch {
 public:
  explicit PairSearch(const Case& layer)
      : test_(layer),
        g_(geometry_of(layer)),
        taps_(g_),
        weights_(signed_weights(layer)),
        scalings_(scalings_of(layer, layer.input())) {}

  std::optional<SaturationProof> run() {
    for (int64_t channel = 0; channel < g_.output_channels(); ++channel) {
      for (int64_t k = 0; k + 1 < g_.depth(); ++k) try_pair(channel, k, k + 1);
      for (int64_t tap = 0; tap < g_.taps() && g_.op == Op::conv_transpose; ++tap)
        try_extremes(channel, tap);
    }
    if (best_) best_->pairs = pairs_;
    return best_;
  }

 private:
  // A kernel for a transposed conv may pair any two products. The products of one tap always occur
  // together, so this tries the tap's two lowest weights and its two highest.
  void try_extremes(int64_t channel, int64_t tap) {
    if (g_.group_inputs < 3) return;
    std::vector<int64_t> order(g_.group_inputs);
    std::iota(order.begin(), order.end(), tap * g_.group_inputs);
    std::ranges::stable_sort(order, {},
                             [&](int64_t k) { return weights_[channel * g_.depth() + k]; });
    for (const size_t i : {size_t{0}, order.size() - 2}) {
      const auto [a, b] = std::minmax(order[i], order[i + 1]);
      if (b != a + 1) try_pair(channel, a, b);
    }
  }

  void try_pair(int64_t channel, int64_t a, int64_t b) {
    const int16_t* weights = &weights_[channel * g_.depth()];
    if (!overflows_int16(UINT8_MAX * (weights[a] + weights[b]))) return;
    const int64_t tap_a = a / g_.group_inputs;
    const int64_t tap_b = b / g_.group_inputs;
    const Tensor& input = test_.input();
    for (const Position& position : {taps_.first_with(tap_a, tap_b), taps_.first_with(tap_a, tap_a),
                                     taps_.first_with(tap_b, tap_b)}) {
      SaturationProof proof{{channel, {a, b}, {}, {weights[a], weights[b]}}};
      double accumulator = bias_units(scalings_[channel]);
      for (const int side : {0, 1}) {
        const int64_t k = proof.pair.index[side];
        const int64_t pixel = taps_.pixel(position, k / g_.group_inputs);
        const int32_t stored = pixel < 0 ? input.zero_point[0] : highest(input.dtype);
        proof.pair.input[side] = stored + input_shift(input.dtype);
        accumulator += (stored - input.zero_point[0]) *
                       (test_.weights.data[channel * g_.depth() + k] -
                        test_.weights.zero_point[test_.parameter_index(channel)]);
        if (pixel < 0) continue;
        proof.elements.push_back(pixel * g_.input_channels() +
                                 channel / g_.group_outputs * g_.group_inputs +
                                 k % g_.group_inputs);
      }
      if (overflows_int16(proof.pair.sum())) return keep_if_best(std::move(proof), accumulator);
    }
  }

  double in_steps(int64_t channel, double accumulator) const {
    const Output& output = test_.output;
    if (!output.scale) return accumulator;
    return std::clamp<double>(
        accumulator * scalings_[channel].unit / *output.scale + output.zero_point,
        output.lower_clamp(), output.upper_clamp());
  }

  void keep_if_best(SaturationProof proof, double accumulator) {
    ++pairs_;
    const int32_t sum = proof.pair.sum();
    const int32_t lost = sum - std::clamp<int32_t>(sum, INT16_MIN, INT16_MAX);
    proof.error = std::abs(in_steps(proof.pair.channel, accumulator) -
                           in_steps(proof.pair.channel, accumulator - lost));
    // Nearly every kernel pairs (2j, 2j + 1), so such a pair comes first if its error is visible.
    const auto rank = [](const SaturationProof& p) {
      return std::pair(
          p.error > 1.1 && p.pair.index[0] % 2 == 0 && p.pair.index[1] == p.pair.index[0] + 1,
          p.error);
    };
    if (!best_ || rank(proof) > rank(*best_)) best_ = std::move(proof);
  }

  const Case& test_;
  Geometry g_;
  Taps taps_;
  std::vector<int16_t> weights_;
  std::vector<Scaling> scalings_;
  std::optional<SaturationProof> best_;
  int64_t pairs_ = 0;
};

}  // namespace

std::optional<Case> integer_core(const Case& layer) {
  if (layer.quantizer == Quantizer::none || layer.quantizer == Quantizer::tensor_7_bit ||
      layer.weights.block > 0 || !layer.weights.offset.empty() || has_table(layer.weights.dtype))
    return std::nullopt;
  Case core = layer;
  core.input() = {info_of(layer.quantizer).is_symmetric ? DType::s8 : DType::u8,
                  layer.input().shape};
  core.weights.scale_type = DType::f32;
  // The raw sums do not depend on the scales, which must be positive beside them.
  std::ranges::fill(core.weights.scale, 1);
  core.sums = Sums::f32;
  core.bias.reset();
  core.output = {DType::s32, std::nullopt};
  core.quantizer = Quantizer::none;
  core.earlier_calls.clear();
  return core;
}

Headroom headroom_of(const Case& layer) {
  const Geometry g = geometry_of(layer);
  const Taps taps(g);
  const Position position = taps.fullest();
  const Tensor& input = layer.input();
  const double down = lowest(input.dtype) - input.zero_point[0];
  const double up = highest(input.dtype) - input.zero_point[0];
  const std::vector<Scaling> scalings = scalings_of(layer, input);
  Headroom headroom;
  for (int64_t channel = 0; channel < g.output_channels(); ++channel) {
    const int32_t zero = layer.weights.zero_point[layer.parameter_index(channel)];
    Interval any{0, 0};
    Interval here{0, 0};
    for (int64_t tap = 0; tap < g.taps(); ++tap) {
      Interval sum{0, 0};
      for (int64_t c = 0; c < g.group_inputs; ++c) {
        const int32_t weight =
            layer.weights.data[(channel * g.taps() + tap) * g.group_inputs + c] - zero;
        sum = {sum.low + weight * (weight > 0 ? down : up),
               sum.high + weight * (weight > 0 ? up : down)};
      }
      any = {any.low + sum.low, any.high + sum.high};
      if (taps.pixel(position, tap) >= 0) here = {here.low + sum.low, here.high + sum.high};
    }
    const double bias = bias_units(scalings[channel]);
    // A signed integer has one more negative value than positive ones, so the negative side counts
    // one less.
    const auto reach = [&](Interval sum) {
      return std::max(sum.high + std::max(bias, 0.0), -(sum.low + std::min(bias, 0.0)) - 1);
    };
    headroom.bound = std::max(headroom.bound, reach(any));
    if (reach(here) > headroom.reached)
      headroom = {headroom.bound, reach(here), channel,
                  reach(here) > here.high + std::max(bias, 0.0)};
  }
  return headroom;
}

std::optional<SaturationProof> prove_saturation(const Case& layer) {
  if (!can_saturate(layer)) return std::nullopt;
  if (!layer.has_float_sums()) return PairSearch(layer).run();
  const std::optional<Case> core = integer_core(layer);
  return core ? PairSearch(*core).run() : std::nullopt;
}

Case case_of(const SaturationProof& proof, Case layer) {
  Tensor& input = layer.input();
  if (input.shape.size() > 1) input.shape[0] = 1;
  input.data.assign(element_count(input.shape), input.zero_point[0]);
  for (const int64_t element : proof.elements)
    input.set_value(element, is_float(input.dtype) ? 1 : highest(input.dtype));
  return layer;
}

std::vector<Case> worst_cases_of(const Case& layer) {
  std::vector<Case> cases;
  if (!layer.has_weights()) return cases;
  if (const std::optional<SaturationProof> proof = prove_saturation(layer))
    cases.push_back(case_of(*proof, layer));
  const Headroom headroom = layer.has_float_sums() ? Headroom{} : headroom_of(layer);
  if (headroom.reached < std::ldexp(1, accumulator_bits(layer) - 1)) return cases;
  Tensor& input = cases.emplace_back(case_of({}, layer)).input();
  const Geometry g = geometry_of(layer);
  const Taps taps(g);
  const int32_t zero = layer.weights.zero_point[layer.parameter_index(headroom.channel)];
  const int64_t first_input = headroom.channel / g.group_outputs * g.group_inputs;
  for (int64_t k = 0; k < g.depth(); ++k) {
    const int64_t pixel = taps.pixel(taps.fullest(), k / g.group_inputs);
    if (pixel < 0) continue;
    const bool is_high =
        (layer.weights.data[headroom.channel * g.depth() + k] > zero) != headroom.is_negative;
    input.data[pixel * g.input_channels() + first_input + k % g.group_inputs] =
        is_high ? highest(input.dtype) : lowest(input.dtype);
  }
  return cases;
}

}  // namespace quantcheck
