#include "oracle/contract.h"

#include <fmt/core.h>
#include <quantcheck/kernel.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "oracle/error.h"
#include "oracle/form.h"
#include "oracle/layout.h"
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

Condition parse_domain(const char* text) {
  Condition domain = Condition::parse(text);
  for (const Feature* feature : domain.features()) {
    if (feature->type == Feature::Type::identity || feature->name == "path")
      throw Error(fmt::format("'{}' is the kernel's own, and no part of a case", feature->name));
  }
  return domain;
}

std::optional<std::string> find_room_breach(const Contract& contract, const Case& test) {
  constexpr int64_t kPlacements = 3;
  int64_t bytes = 0;
  int64_t tensors = 0;
  const auto add_buffer = [&](BufferRole role, int64_t size) {
    bytes +=
        size + contract.overread[role] + contract.underread[role] + contract.room.bytes_per_buffer;
  };
  const auto add = [&](BufferRole role, int64_t size, int64_t parameters) {
    ++tensors;
    add_buffer(role, size);
    for (const BufferRole list : {kScales, kZeroPoints}) add_buffer(list, 4 * parameters);
  };
  const auto add_call = [&](std::span<const Tensor> inputs, const Shape& shape) {
    for (const Tensor& t : inputs) {
      const int64_t extent =
          memory_extent(test.is_concat() ? t : spaced_rows(t.shape, test.gaps.input));
      add(kInput, extent * size_of(t.dtype), 1);
    }
    const int64_t extent = memory_extent(spaced_rows(shape, test.gaps.output));
    add(kOutput, kPlacements * extent * size_of(test.output.dtype), 1);
  };
  if (!test.is_concat())
    add(kWeights, element_count(test.weights.shape), std::ssize(test.weights.scale));
  if (test.bias) add(kBias, 4 * test.output_channels(), 0);
  for (const Call& call : test.earlier_calls)
    add_call({&call.input, 1}, geometry_of(test, call.input).output_shape());
  add_call(test.inputs, output_shape(test));
  if (tensors > contract.room.tensors)
    return fmt::format("it has {} tensors, and the target has room for {}", tensors,
                       contract.room.tensors);
  if (bytes <= contract.room.bytes) return std::nullopt;
  return fmt::format("it takes {} bytes with its guards, and the target has room for {}", bytes,
                     contract.room.bytes);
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
                    has(QC_NEEDS_NARROW_WEIGHTS)};
  contract.alignment = kernel.alignment;
  contract.takes_row_strides = has(QC_TAKES_ROW_STRIDES);
  contract.sets_float_modes = has(QC_SETS_FLOAT_MODES);
  if (kernel.struct_size >= offsetof(qc_kernel, underread) + sizeof(qc_slack)) {
    contract.overread = std::bit_cast<Slack>(kernel.overread);
    contract.underread = std::bit_cast<Slack>(kernel.underread);
    if (kernel.domain != nullptr && *kernel.domain != '\0')
      contract.domain = parse_domain(kernel.domain);
  }
  contract.overread[kInput] = std::max(contract.overread[kInput], kernel.overread_bytes);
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

std::optional<std::string> find_domain_breach(const Contract& contract, const Case& test,
                                              std::span<const Reference> references) {
  if (test.gaps != RowGaps{} && !contract.takes_row_strides)
    return "the kernel does not declare row strides, and the case has row_gaps";
  std::optional<std::string> breach;
  if (contract.domain) {
    any_call(test, [&](const Case& up_to_it, size_t call) {
      static const KernelIdentity anyone;
      breach = contract.domain->explain_unmet(
          {anyone, up_to_it, std::nullopt, references.empty() ? nullptr : &references[call]});
      return breach.has_value();
    });
  }
  if (breach) return "the kernel's domain needs " + *breach;
  return contract.room.bytes > 0 ? find_room_breach(contract, test) : std::nullopt;
}

std::optional<std::string> find_breach(const Contract& contract, const Case& test,
                                       std::span<const Reference> references) {
  if (auto breach = find_domain_breach(contract, test, references)) return breach;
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
