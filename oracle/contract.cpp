#include "oracle/contract.h"

#include <fmt/format.h>
#include <quantcheck/kernel.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "oracle/error.h"
#include "oracle/formats/quantizer.h"
#include "oracle/layout.h"
#include "oracle/operators/form.h"
#include "oracle/operators/layer/saturation.h"

namespace quantcheck {
namespace {

const KernelIdentity kAnyKernel;

// Below the normal range, float32's errors are no longer relative.
bool fits_float32(const Reference& reference) {
  for (size_t i = 0; i < reference.size(); ++i) {
    if (!std::isnormal(static_cast<float>(reference.scaling(i).unit)) ||
        !std::isfinite(static_cast<float>(reference.real(i))))
      return false;
  }
  return true;
}

// The same for float sums: every product of a value, or its step, and a scale is far inside that
// range, and the output's type holds every result.
bool fits_floats(const Case& test, const Tensor& input, const Reference& reference) {
  const auto range_of = [](size_t count, const auto& value_at, Interval range) {
    for (size_t i = 0; i < count; ++i) {
      const double size = std::abs(double{value_at(i)});
      if (size > 0) range = {std::min(range.low, size), std::max(range.high, size)};
    }
    return range;
  };
  const Tensor& w = test.weights;
  const Interval scales = range_of(
      w.offset.size(), [&](size_t i) { return w.offset[i]; },
      range_of(w.scale.size(), [&](size_t i) { return w.scale[i]; }, {1, 1}));
  const Interval values =
      is_float(input.dtype)
          ? range_of(input.data.size(), [&](size_t i) { return input.value(i); }, {1, 1})
          : range_of(1, [&](size_t) { return input.scale[0]; }, {1, 1});
  if (values.low * scales.low < 0x1p-100 || values.high * scales.high > 0x1p80) return false;
  if (is_half(info_of(test.quantizer).step_type) &&
      std::isinf(round_to(DType::f16, values.high * static_cast<double>(w.block))))
    return false;
  for (size_t i = 0; i < reference.size(); ++i) {
    const double largest = std::max(std::abs(reference.sums[i]), std::abs(reference.real(i)));
    if (!std::isfinite(round_to(test.output.dtype, largest + reference.bounds[i]))) return false;
  }
  return true;
}

std::optional<std::string> find_range_breach(const Case& test,
                                             std::span<const Reference> references) {
  const int bits = accumulator_bits(test);
  for (size_t call = 0; call < references.size(); ++call) {
    const Reference& reference = references[call];
    const Tensor& input =
        call + 1 < references.size() ? test.earlier_calls[call].input : test.input();
    if (test.has_float_sums()) {
      if (!fits_floats(test, input, reference))
        return "a product is near the ends of float32's range, or a result is too large for its "
               "type";
    } else if (!accumulators_fit(reference, bits)) {
      return fmt::format("an accumulator leaves int{}, with or without its bias", bits);
    } else if (test.output.dtype == DType::f32 && !fits_float32(reference)) {
      return "an accumulator unit or a result is outside the normal range of float32";
    }
  }
  return std::nullopt;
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

Condition parse_domain(const char* text) try {
  Condition domain = Condition::parse(text);
  for (const Feature* feature : domain.features()) {
    if (feature->type == Feature::Type::identity || feature->name == "path")
      throw Error(fmt::format("'{}' is the kernel's own, and no part of a case", feature->name));
  }
  return domain;
} catch (const Error& error) {
  throw Error(fmt::format("domain: {}", error.what()));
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
  if (!test.weights.offset.empty()) add_buffer(kZeroPoints, 4 * std::ssize(test.weights.offset));
  if (test.bias) add(kBias, size_of(test.bias->dtype) * test.output_channels(), 0);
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
  contract.has_one_operator_at_a_time = has(QC_ONE_OPERATOR_AT_A_TIME);
  if (kernel.struct_size >= offsetof(qc_kernel, underread) + sizeof(qc_slack)) {
    contract.overread = std::bit_cast<Slack>(kernel.overread);
    contract.underread = std::bit_cast<Slack>(kernel.underread);
    if (kernel.domain != nullptr && *kernel.domain != '\0')
      contract.domain = parse_domain(kernel.domain);
  }
  if (kernel.struct_size >= offsetof(qc_kernel, formats) + sizeof(qc_formats))
    contract.formats = formats_of(kernel.formats);
  contract.overread[kInput] = std::max(contract.overread[kInput], kernel.overread_bytes);
  if (has(QC_RUNS_TFLITE_MODELS)) contract.runs_models = Format::tflite;
  if (has(QC_RUNS_ONNX_MODELS)) contract.runs_models = Format::onnx;
  return contract;
}

bool takes_any_weights(const Contract& contract, const Case& test) {
  return is_layer_of(test, contract.runs_models);
}

bool accumulators_fit(const Reference& reference, int bits) {
  const double end = std::ldexp(1, bits - 1);
  const auto fits = [=](double value) { return value >= -end && value <= end - 1; };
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
  if (const auto unknown = find_unknown_format(contract.formats, test))
    return "the kernel does not declare " + *unknown;
  if (test.gaps != RowGaps{} && !contract.takes_row_strides)
    return "the kernel does not declare row strides, and the case has row_gaps";
  std::optional<std::string> breach;
  if (contract.domain) {
    any_call(test, [&](const Case& up_to_it, size_t call) {
      breach = contract.domain->explain_unmet(
          {kAnyKernel, up_to_it, std::nullopt, references.empty() ? nullptr : &references[call]});
      return breach.has_value();
    });
  }
  if (breach) return "the kernel's domain needs " + *breach;
  return contract.room.bytes > 0 ? find_room_breach(contract, test) : std::nullopt;
}

int unmet_domain_terms(const Contract& contract, const Case& unfilled) {
  return contract.domain
             ? contract.domain->unmet_terms({kAnyKernel, unfilled, std::nullopt, nullptr})
             : 0;
}

std::optional<std::string> find_breach(const Contract& contract, const Case& test,
                                       std::span<const Reference> references) {
  if (auto breach = find_domain_breach(contract, test, references)) return breach;
  if (test.is_concat()) return std::nullopt;
  if (auto breach = find_range_breach(test, references)) return breach;
  if (auto breach = find_reuse_breach(contract, test)) return breach;
  if (takes_any_weights(contract, test)) return std::nullopt;
  if (auto breach = find_weights_breach(contract, test.weights)) return breach;
  if (const auto pair = find_saturating_pair(test, contract.saturation)) {
    return "the kernel declares int16 pair saturation, and " + describe(*pair);
  }
  return std::nullopt;
}

}  // namespace quantcheck
