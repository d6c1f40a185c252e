#include "oracle/contract.h"

#include <fmt/core.h>
#include <quantcheck/kernel.h>

#include <algorithm>
#include <cmath>

#include "oracle/form.h"
#include "oracle/saturation.h"

namespace quantcheck {
namespace {

// Below the normal range, float32's errors are no longer relative.
bool fits_float32(const Reference& reference) {
  for (size_t i = 0; i < reference.size(); ++i) {
    if (!std::isnormal(static_cast<float>(reference.scaling(i).unit)) ||
        !std::isfinite(static_cast<float>(reference.real(i))))
      return false;
  }
  return true;
}

std::optional<std::string> find_weights_breach(const Contract& contract, const Tensor& weights) {
  if (!contract.even_weights && !contract.narrow_weights) return std::nullopt;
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
    if (!contract.reuse_across_parameters && (call.input.scale != test.input().scale ||
                                              call.input.zero_point != test.input().zero_point ||
                                              call.output.scale != test.output.scale ||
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

Names names_of(Saturation) {
  static constexpr std::string_view kNames[] = {"none", "adjacent", "any"};
  return kNames;
}

Contract contract_of(const qc_kernel& kernel) {
  const auto has = [&](qc_flags flag) { return (kernel.flags & flag) != 0; };
  Contract contract{static_cast<Rounding>(kernel.rounding),
                    static_cast<Saturation>(kernel.saturation),
                    has(QC_REUSE_ACROSS_SHAPES),
                    has(QC_REUSE_ACROSS_QPARAMS),
                    has(QC_NEEDS_EVEN_WEIGHTS),
                    has(QC_NEEDS_NARROW_WEIGHTS),
                    kernel.overread_bytes,
                    kernel.alignment};
  if (has(QC_RUNS_TFLITE_MODELS)) contract.runs_models = Format::tflite;
  if (has(QC_RUNS_ONNX_MODELS)) contract.runs_models = Format::onnx;
  return contract;
}

bool takes_any_weights(const Contract& contract, const Case& test) {
  return is_layer_of(test, contract.runs_models);
}

bool accumulators_fit(const Reference& reference) {
  const auto fits = [](double value) { return value >= INT32_MIN && value <= INT32_MAX; };
  const std::vector<Interval> ranges = sum_ranges(reference);
  for (size_t i = 0; i < ranges.size(); ++i) {
    const Scaling& scaling = reference.scalings[i];
    const double bias = scaling.integer_bias + scaling.real_bias / scaling.unit;
    if (!fits(bias)) return false;
    if (ranges[i].low > ranges[i].high) continue;
    for (const double sum : {ranges[i].low, ranges[i].high}) {
      if (!fits(sum) || !fits(sum + bias)) return false;
    }
  }
  return true;
}

std::optional<std::string> find_breach(const Contract& contract, const Case& test,
                                       std::span<const Reference> references) {
  if (test.is_concat()) return std::nullopt;
  if (!std::ranges::all_of(references, accumulators_fit)) {
    return "an accumulator leaves int32, with or without its bias";
  }
  if (test.output.dtype == DType::f32 && !std::ranges::all_of(references, fits_float32)) {
    return "an accumulator unit or a result is outside the normal range of float32";
  }
  if (auto breach = find_reuse_breach(contract, test)) return breach;
  if (takes_any_weights(contract, test)) return std::nullopt;
  if (auto breach = find_weights_breach(contract, test.weights)) return breach;
  if (const auto pair = find_saturating_pair(test, contract.saturation)) {
    return "the kernel declares int16 pair saturation, and " + describe(*pair);
  }
  return std::nullopt;
}

}  // namespace quantcheck
