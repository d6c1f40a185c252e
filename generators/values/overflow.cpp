// The overflow repair changes a layer's weights, so that a kernel which saturates pairs of products
// is never given a pair that saturates.
//
// vpmaddubsw multiplies u8 inputs by s8 weights, adds each two products in int16, and saturates.
// One product always fits int16, but the sum of two may not. A kernel that declares this is right
// only on data where no pair overflows. Narrowing all values would avoid the overflow, but would
// leave the ends of their ranges untested. So values are drawn over their whole range, and only the
// weights that cause an overflow are moved.
//
// The repair works on the instruction's operands: an s8 input counts as x + 128, a u8 weight as w -
// 128, and a float input as its quantizer's codes. The contract says which products can pair.
// adjacent_pairs.cpp repairs products k and k + 1. This file repairs any two products:
//
//   for each patch of each call, and each output channel in the patch's group:
//     find the greatest product and the least one
//     move each other positive weight toward zero, until its product fits beside the greatest
//     move each other negative weight toward zero, until its product fits beside the least
//
// Inputs are never negative, so only two weights of the same sign can overflow. Moving a weight
// toward zero therefore cannot spoil a pair that already fits, and one pass is enough.
//
// Invariants:
// - Afterwards, no pair of the declared kind overflows in any call.
// - The inputs never change. The repair moves a weight only toward zero, and never across it.
// - The weights are made even or narrow first, if the contract asks, and the repair keeps them so.
// - Each move is the least that makes its pair fit, so sums still reach the limits of int16. The
//   one exception is conform_drawn_weights() on a large layer.
#include "generators/values/overflow.h"

#include <algorithm>

#include "generators/generator.h"
#include "oracle/formats/quantizer.h"
#include "oracle/operator.h"
#include "oracle/operators/layer/saturation.h"
#include "oracle/vectorized.h"

namespace quantcheck {
namespace {

// Finding the least moves costs about as much as computing the layer. Past this many multiply-adds,
// only a share of the ordinary cases get them.
constexpr double kMostWorkToRepair = 2e4;
constexpr double kShareOfLargeRepairs = 0.1;

// Moves `weight` toward zero until `partner + input * weight` fits int16.
void fit_beside(int32_t partner, int16_t input, int16_t& weight, int32_t granule) {
  const int32_t sum = partner + input * weight;
  if (!overflows_int16(sum)) return;
  const int32_t room = (sum > 0 ? INT16_MAX : INT16_MIN) - partner;
  weight = static_cast<int16_t>(room / input / granule * granule);
}

// The largest product of each sign stays, and every other product is made to fit beside it.
void repair_any(std::span<const int16_t> patch, int16_t* weights, int32_t granule) {
  const auto product = [&](size_t k) { return patch[k] * weights[k]; };
  size_t high = 0;
  size_t low = 0;
  int32_t most = product(0);
  int32_t least = most;
  for (size_t k = 1; k < patch.size(); ++k) {
    if (product(k) > most) most = product(high = k);
    if (product(k) < least) least = product(low = k);
  }
  for (size_t k = 0; k < patch.size(); ++k) {
    const size_t partner = weights[k] > 0 ? high : low;
    if (k != partner) fit_beside(product(partner), patch[k], weights[k], granule);
  }
}

// Calls `repair(patch, weights)` for each patch and output channel that has an overflowing pair.
void repair_each_patch(const Case& test, std::vector<int16_t>& operands, Saturation kind,
                       const auto& repair) {
  const int64_t outputs = test.output_channels() / test.groups;
  visit_unsigned_patches(test, [&](int64_t group, std::span<const int16_t> patch) {
    for (int64_t channel = group * outputs; channel < (group + 1) * outputs; ++channel) {
      int16_t* weights = &operands[channel * patch.size()];
      if (has_saturating_pair(patch, weights, kind)) repair(patch, weights);
    }
    return true;
  });
}

void repair_any_pairs(const Case& test, std::vector<int16_t>& operands, int32_t granule) {
  repair_each_patch(test, operands, Saturation::any,
                    [=](auto patch, int16_t* weights) { repair_any(patch, weights, granule); });
}

void repair_pairs(Case& test, Saturation kind, int32_t granule) {
  std::vector<int16_t> operands = signed_weights(test);
  const auto repair = kind == Saturation::any ? repair_any_pairs : repair_adjacent_pairs;
  if (is_float(test.input().dtype)) {
    repair(with_input_codes(test), operands, granule);
  } else {
    repair(test, operands, granule);
  }
  const int32_t shift = weight_shift(test.weights.dtype);
  std::ranges::transform(operands, test.weights.data.begin(),
                         [=](int16_t operand) { return operand - shift; });
}

// Returns the most that two weights of one sign may add up to, whatever inputs they meet.
int32_t room_of_pair(const Case& test) {
  if (is_float(test.input().dtype)) return INT16_MAX / UINT8_MAX;
  int32_t greatest = INT32_MIN;
  for (size_t call = 0; call <= test.earlier_calls.size(); ++call) {
    const Tensor& input = test.input_of(call);
    for (const int32_t code : input.data) greatest = std::max(greatest, code);
    greatest = std::max(greatest, std::ranges::max(input.zero_point));
  }
  return INT16_MAX / std::max(greatest + input_shift(test.input().dtype), 1);
}

// If any two products may pair, each weight gets half of the room. Otherwise every second weight
// keeps its value, and those between get the room that their neighbours leave.
QUANTCHECK_VECTORIZED void limit_pairs(std::span<int32_t> weights, int32_t shift, Saturation kind,
                                       int32_t room, int32_t granule) {
  const auto limit = [=](int32_t& weight, int32_t below, int32_t above) {
    weight = std::min(std::max(weight + shift, -(below & -granule)), above & -granule) - shift;
  };
  if (kind == Saturation::any) {
    for (int32_t& weight : weights) limit(weight, room / 2, room / 2);
    return;
  }
  const auto limit_between = [&](size_t k, size_t next) {
    const int32_t a = weights[k - 1] + shift;
    const int32_t b = weights[next] + shift;
    limit(weights[k], room + std::min(std::min(a, b), 0), room - std::max(std::max(a, b), 0));
  };
  for (size_t k = 1; k + 1 < weights.size(); k += 2) limit_between(k, k + 1);
  if (weights.size() % 2 == 0) limit_between(weights.size() - 1, weights.size() - 2);
}

void conform_layer(Case& test, const Contract& contract, bool moves_least) {
  if (takes_any_weights(contract, test)) return;
  const int32_t granule = contract.even_weights ? 2 : 1;
  if ((contract.even_weights || contract.narrow_weights) && !has_table(test.weights.dtype)) {
    for (int32_t& weight : test.weights.data) {
      if (contract.narrow_weights) weight = std::max(weight, -INT8_MAX);
      // An odd weight moves away from zero if there is room. Otherwise weights of 1 and -1 would
      // all vanish.
      if (weight % granule != 0)
        weight += (weight > 0) == (std::abs(weight) < std::min(highest(test.weights.dtype), 127))
                      ? 1
                      : -1;
    }
  }
  if (contract.saturation == Saturation::none || !can_saturate(test)) return;
  const Saturation kind = pairing_for(test.op, contract.saturation);
  if (moves_least) return repair_pairs(test, kind, granule);
  limit_pairs(test.weights.data, weight_shift(test.weights.dtype), kind, room_of_pair(test),
              granule);
}

}  // namespace

void conform_weights(Case& test, const Contract& contract) {
  if (!test.has_weights()) return generator_of(test.op).conform(test, contract);
  conform_layer(test, contract, true);
}

void conform_drawn_weights(Random& random, Case& test, const Contract& contract) {
  const double most_work =
      random.chance(kShareOfLargeRepairs) ? kMostOrdinaryEffort : kMostWorkToRepair;
  conform_layer(test, contract, multiply_adds(test) <= most_work);
}

void repair_pairs_in_order(const Case& test, std::vector<int16_t>& weights, size_t step) {
  repair_each_patch(test, weights, Saturation::adjacent, [=](auto patch, int16_t* channel) {
    for (size_t k = 1; k < patch.size(); k += step)
      fit_beside(patch[k - 1] * channel[k - 1], patch[k], channel[k], 1);
  });
}

bool provoke_overflow(Random& random, Case& test) {
  if (!test.has_weights()) return false;
  const Geometry geometry = geometry_of(test);
  if (geometry.rows() == 0 || geometry.depth() < 2) return false;
  Patches patches(geometry);
  const int64_t count = geometry.group_inputs;
  for (int attempt = 0; attempt < 32; ++attempt) {
    const auto pixels = patches.sources(random.between(0, geometry.rows() - 1));
    const int64_t first = 2 * random.between(0, geometry.depth() / 2 - 1);
    if (pixels[first / count] < 0 || pixels[(first + 1) / count] < 0) continue;
    const int64_t channel = random.between(0, geometry.output_channels() - 1);
    const int64_t group = channel / geometry.group_outputs;
    const DType type = test.weights.dtype;
    const int32_t weight = random.pick({lowest(type), highest(type)});
    for (const int64_t k : {first, first + 1}) {
      test.input().data[(pixels[k / count] * geometry.groups + group) * count + k % count] =
          highest(test.input().dtype);
      test.weights.data[channel * geometry.depth() + k] = weight;
    }
    return true;
  }
  return false;
}

}  // namespace quantcheck
