#include "oracle/operators/layer/checks.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "oracle/formats/float_range.h"
#include "oracle/operators/layer/saturation.h"

namespace quantcheck {
namespace {

// Every unit must be a normal float32, because below that range rounding errors are no longer
// relative. Every result must be finite.
bool fits_float32(const Reference& reference) {
  for (size_t i = 0; i < reference.size(); ++i) {
    if (!std::isnormal(static_cast<float>(reference.scaling(i).unit)) ||
        !std::isfinite(static_cast<float>(reference.real(i))))
      return false;
  }
  return true;
}

std::optional<std::string> find_range_breach(const Case& test,
                                             std::span<const Reference> references) {
  const int bits = accumulator_bits(test);
  for (size_t call = 0; call < references.size(); ++call) {
    const Reference& reference = references[call];
    if (test.has_float_sums()) {
      if (auto breach = find_float_range_breach(test, test.input_of(call), reference))
        return breach;
    } else if (!accumulators_fit(reference, bits)) {
      return fmt::format("an accumulator leaves int{}, with or without its bias", bits);
    } else if (test.output.dtype == DType::f32 && !fits_float32(reference)) {
      return "an accumulator unit or a result is outside the normal range of float32";
    }
  }
  return std::nullopt;
}

std::optional<std::string> find_weights_breach(const Contract& contract, const Tensor& weights) {
  if ((!contract.even_weights && !contract.narrow_weights) || has_table(weights.dtype))
    return std::nullopt;
  for (const int32_t weight : weights.data) {
    if (contract.even_weights && weight % 2 != 0) {
      return fmt::format("the kernel needs even weights, and one is {}", weight);
    }
    if (contract.narrow_weights && weight == INT8_MIN) {
      return "the kernel needs weights in [-127, 127], and one is -128";
    }
  }
  return std::nullopt;
}

std::optional<std::string> find_reuse_breach(const Contract& contract, const Case& test) {
  for (const Call& call : test.earlier_calls) {
    if (!contract.reuse_across_shapes && call.input.shape != test.input().shape) {
      return "the kernel does not declare reuse across shapes, and an earlier call has another";
    }
    // The parameters of an input's rows or blocks are part of its data.
    const bool keeps_input =
        call.input.has_block_scales() || (call.input.scale == test.input().scale &&
                                          call.input.zero_point == test.input().zero_point);
    if (!contract.reuse_across_parameters &&
        (!keeps_input || call.output.scale != test.output.scale ||
         call.output.zero_point != test.output.zero_point)) {
      return "the kernel does not declare reuse across scales and zero points, and an earlier call "
             "has others";
    }
    if (call.output.lower_clamp() != test.output.lower_clamp() ||
        call.output.upper_clamp() != test.output.upper_clamp()) {
      return "an earlier call has another clamp, and a prepared operator keeps its own";
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> find_layer_breach(const Contract& contract, const Case& test,
                                             std::span<const Reference> references) {
  if (auto breach = find_range_breach(test, references)) return breach;
  if (auto breach = find_reuse_breach(contract, test)) return breach;
  if (takes_any_weights(contract, test)) return std::nullopt;
  if (auto breach = find_weights_breach(contract, test.weights)) return breach;
  if (const auto pair = find_saturating_pair(test, contract.saturation))
    return "the kernel declares int16 pair saturation, and " + describe(*pair);
  return std::nullopt;
}

}  // namespace quantcheck
