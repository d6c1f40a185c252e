#include "oracle/contract.h"

#include <fmt/format.h>
#include <quantcheck/kernel.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "oracle/error.h"
#include "oracle/layout.h"
#include "oracle/operators/form.h"

namespace quantcheck {
namespace {

const KernelIdentity kAnyKernel;

Condition parse_domain(const char* text) try {
  return Condition::parse_about_cases(text);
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
      const int64_t extent = test.gaps.input > 0
                                 ? memory_extent(spaced_rows(t.shape, test.gaps.input))
                                 : memory_extent(t);
      add(kInput, extent * size_of(t.dtype), std::ssize(t.scale));
    }
    const int64_t extent = memory_extent(spaced_rows(shape, test.gaps.output));
    add(kOutput, kPlacements * extent * size_of(test.output.dtype), 1);
  };
  if (test.has_weights())
    add(kWeights, element_count(test.weights.shape), std::ssize(test.weights.scale));
  if (!test.weights.offset.empty()) add_buffer(kZeroPoints, 4 * std::ssize(test.weights.offset));
  // The attributes' lists, the table and the superblocks' lists stay in the request.
  for (const auto& [key, values] : test.own_attributes) bytes += 4 * std::ssize(values);
  bytes += 4 * (std::ssize(test.weights.super_scale) + std::ssize(test.weights.super_offset));
  for (const DType type : {test.input().dtype, test.weights.dtype})
    bytes += has_table(type) ? 4 * std::ssize(table_of(type)) : 0;
  if (test.bias) add(kBias, size_of(test.bias->dtype) * test.output_channels(), 0);
  for (const Call& call : test.earlier_calls)
    add_call({&call.input, 1}, output_shape(test, call.input));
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

std::vector<Op> Contract::default_operators() {
  std::vector<Op> all = all_operators();
  all.resize(QC_OTHER_OP);
  return all;
}

bool is_further_operator(Op op) { return static_cast<int>(op) >= QC_OTHER_OP; }

void Contract::add_operators_named_by(const Condition& condition) {
  for (const Op op : condition.named_operators()) {
    if (std::ranges::count(operators, op) == 0) operators.push_back(op);
  }
  for (const Attribute* attribute : all_attributes()) {
    if (attribute->is_on_request &&
        std::ranges::count(condition.features(), find_feature(attribute->key)) > 0)
      requested.push_back(attribute);
  }
}

void Contract::keep_operators_for(const Condition& condition) {
  const auto is_ruled_out = [&](Op op) { return !condition.may_hold_for(op); };
  if (!std::ranges::all_of(operators, is_ruled_out)) std::erase_if(operators, is_ruled_out);
}

Contract widest_contract(const Case& test) {
  const auto& attributes = operator_of(test).attributes;
  return {.reuse_across_shapes = true,
          .reuse_across_parameters = true,
          .takes_row_strides = true,
          .formats = every_format(),
          .operators = all_operators(),
          .requested = {attributes.begin(), attributes.end()}};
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
  contract.has_slow_calls = has(QC_SLOW_CALLS);
  if (kernel.struct_size >= offsetof(qc_kernel, underread) + sizeof(qc_slack)) {
    contract.overread = std::bit_cast<Slack>(kernel.overread);
    contract.underread = std::bit_cast<Slack>(kernel.underread);
    if (kernel.domain != nullptr && *kernel.domain != '\0')
      contract.domain = parse_domain(kernel.domain);
  }
  if (contract.domain) {
    contract.add_operators_named_by(*contract.domain);
    contract.keep_operators_for(*contract.domain);
  }
  if (kernel.struct_size > offsetof(qc_kernel, accuracy) && kernel.accuracy != nullptr)
    contract.accuracy = {contract.accuracy.rounding, kernel.accuracy};
  if (kernel.struct_size > offsetof(qc_kernel, formats)) {
    qc_formats formats{};  // The fields that the kernel's header lacked stay 0.
    std::memcpy(&formats, &kernel.formats,
                std::min(kernel.struct_size - offsetof(qc_kernel, formats), sizeof formats));
    contract.formats = formats_of(formats);
  }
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
  if (is_further_operator(test.op) && std::ranges::count(contract.operators, test.op) == 0)
    return fmt::format("the kernel's domain does not name this operator, as in 'op == {}'",
                       name_of(test.op));
  for (const Attribute* attribute : operator_of(test).attributes) {
    if (attribute->is_on_request && attribute->get(test) != attribute->usual &&
        std::ranges::count(contract.requested, attribute) == 0)
      return fmt::format("the kernel's domain does not mention {}", attribute->key);
  }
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
  return operator_of(test).find_breach(contract, test, references);
}

}  // namespace quantcheck
