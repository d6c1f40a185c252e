#include "oracle/validate.h"

#include <algorithm>
#include <cmath>

#include "oracle/layout.h"
#include "oracle/validator.h"
#include "oracle/vectorized.h"

namespace quantcheck {
namespace {

QUANTCHECK_VECTORIZED std::pair<int32_t, int32_t> range_of(const std::vector<int32_t>& values) {
  int32_t low = INT32_MAX;
  int32_t high = INT32_MIN;
  for (const int32_t value : values) {
    low = std::min(low, value);
    high = std::max(high, value);
  }
  return {low, high};
}

void validate_operands(const Case& test, Validator& v) {
  const Operator::Operands& operands = operator_of(test).operands;
  const std::string_view op = name_of(test.op);
  if (operands.has_input_list) {
    v.require(!test.inputs.empty() && std::ssize(test.inputs) <= kMaxListLength, "inputs", "",
              "has {} entries; 1 to {} are allowed", test.inputs.size(), kMaxListLength);
  } else {
    v.require(test.inputs.size() == 1, "input", "", "is missing");
  }
  v.require(operands.has_weights || test.earlier_calls.empty(), "earlier_calls", "",
            "{} has no prepared weights", op);
  if (!v.ok()) return;
  const auto is_dense = [&](std::string_view field, const Tensor& t) {
    v.require(t.strides.empty(), field, ".strides", "{} has none", op);
  };
  for (const Tensor& input : test.inputs) {
    if (!operands.has_strides) is_dense(operands.has_input_list ? "inputs" : "input", input);
  }
  v.require(operands.has_clamp || (!test.output.min && !test.output.max), "output",
            test.output.min ? ".min" : ".max", "{} has no fused clamp", op);
  is_dense("weights", test.weights);
  for (const Tensor& input : test.inputs)
    v.require(operands.has_weights || input.block == 0, "input", ".block", "{} has none", op);
  for (const Call& call : test.earlier_calls) is_dense("earlier_calls.input", call.input);
  const size_t rank = test.input().shape.size();
  v.require(!operands.has_windows || (rank >= 3 && rank <= kMaxRank), "input", ".shape",
            "has {} dimensions; {} needs 3 to {}", rank, op, kMaxRank);
  v.require(test.windows.size() == (operands.has_windows ? rank - 2 : 0), "strides", "",
            "needs one entry per spatial axis");
}

void validate_attributes(const Case& test, Validator& v) {
  const Operator& op = operator_of(test);
  for (const Attribute* attribute : all_attributes()) {
    // The layout means nothing without spatial axes.
    if (attribute == &attributes::kLayout) continue;
    // Most attributes belong to other operators, and are not stored at all.
    if (attribute->get_member == nullptr && !test.own_attributes.contains(attribute->key)) continue;
    const bool names_axes =
        attribute->kind == Attribute::Kind::axis || attribute->kind == Attribute::Kind::axes;
    const int64_t most =
        names_axes ? std::max<int64_t>(std::ssize(test.input().shape) - 1, 0) : attribute->most;
    const size_t count = attribute->count(test);
    v.require(count <= kMaxAttribute, attribute->key, "", "has over {} entries", kMaxAttribute);
    for (size_t i = 0; i < count; ++i) {
      const int64_t value = attribute->get(test, i);
      if (value == attribute->usual && !attribute->is_list()) continue;
      v.require(op.has(*attribute), attribute->key, "", "{} has none", name_of(test.op));
      v.in_range(attribute->key, value, attribute->least, most);
      if (attribute->kind == Attribute::Kind::real)
        v.is_held(attribute->key, "", attribute->real(test), DType::f32);
    }
  }
  v.require(test.gaps == RowGaps{} || has_rows(test), "row_gaps", "",
            "only an FC or a channels-last conv has them");
}

Validator validate_shapes(const Case& test) {
  Validator v;
  validate_operands(test, v);
  if (v.ok()) validate_attributes(test, v);
  if (v.ok()) operator_of(test).validate(test, v);
  if (!v.ok()) return v;
  v.require(multiply_adds(test) <= kMaxMultiplyAdds, "input", ".shape",
            "needs more than the limit of {} multiply-adds", kMaxMultiplyAdds);
  const double bytes = bytes_to_judge(test);
  v.require(bytes <= kMaxBytesToJudge, "output", "",
            "judging all the calls would take {:.1f} GiB, and the limit is {} GiB", bytes / 0x1p30,
            kMaxBytesToJudge / 0x1p30);
  return v;
}

void validate_data(std::string_view field, const Tensor& t, Validator& v,
                   bool may_be_infinite = false) {
  v.require(std::ssize(t.data) == element_count(t.shape), field, ".data",
            "has {} values, and the shape needs {}", t.data.size(), element_count(t.shape));
  for (size_t i = 0; i < t.data.size() && is_float(t.dtype); ++i) {
    if (!may_be_infinite || !std::isinf(t.value(i))) v.is_held(field, ".data", t.value(i), t.dtype);
  }
  if (t.data.empty() || is_float(t.dtype)) return;
  const auto [low, high] = range_of(t.data);
  v.fits(field, ".data", low, t.dtype);
  v.fits(field, ".data", high, t.dtype);
  if (!is_fp8(t.dtype) || !v.ok()) return;
  const std::span<const float> table = table_of(t.dtype);
  for (const int32_t code : t.data)
    v.require(!std::isnan(table[code]), field, ".data", "the code {} is not a finite {}", code,
              name_of(t.dtype));
}

}  // namespace

double bytes_to_judge(const Case& test) {
  // An output is held as a double by the reference, by each placement and by a failure.
  constexpr double kPerOutput = 64;
  constexpr double kPerValue = 12;
  double values = test.has_weights() ? element_count(test.weights.shape) : 0;
  double outputs = element_count(output_shape(test));
  for (const Tensor& input : test.inputs) values += memory_extent(input);
  if (test.weights.block > 0)
    values += static_cast<double>(test.output_channels() * test.weights.blocks_per_row());
  if (test.input().has_block_scales()) values += element_count(test.input().block_grid());
  // An operator without weights may hold its input as doubles, in two steps.
  if (!test.has_weights()) values += 1.5 * element_count(test.input().shape);
  // Float sums take a double for each input, and more for what quantizing loses.
  if (test.has_float_sums()) values += 1.5 * element_count(test.input().shape);
  for (const Call& call : test.earlier_calls) {
    values += element_count(call.input.shape);
    outputs += element_count(output_shape(test, call.input));
  }
  return kPerValue * values + kPerOutput * outputs;
}

std::optional<Flaw> find_shape_flaw(const Case& test) { return validate_shapes(test).flaw; }

std::optional<Flaw> find_flaw(const Case& test) {
  Validator v = validate_shapes(test);
  if (!v.ok()) return v.flaw;
  const Operator::Operands& operands = operator_of(test).operands;
  for (size_t i = 0; i < test.inputs.size(); ++i)
    validate_data(operands.has_input_list ? fmt::format("inputs[{}]", i) : "input", test.inputs[i],
                  v, operands.has_infinities);
  if (test.has_weights()) validate_data("weights", test.weights, v);
  for (size_t i = 0; i < test.earlier_calls.size(); ++i)
    validate_data(fmt::format("earlier_calls[{}].input", i), test.earlier_calls[i].input, v);
  // ggml's quantizers never give -128, and its kernels rely on that when they negate an input.
  for (size_t call = 0; call <= test.earlier_calls.size() && v.ok(); ++call) {
    const Tensor& input = test.input_of(call);
    v.require(input.encoding == Encoding::none || range_of(input.data).first != INT8_MIN, "input",
              ".data", "an input in {} has no code -128", name_of(input.encoding));
  }
  if (!test.bias) return v.flaw;
  v.require(test.has_weights(), "bias", "", "{} has none", name_of(test.op));
  if (!v.ok()) return v.flaw;
  v.require(std::ssize(test.bias->data) == test.output_channels(), "bias", ".data",
            "has {} values for {} output channels", test.bias->data.size(), test.output_channels());
  for (const double value : test.bias->data) v.is_held("bias", ".data", value, test.bias->dtype);
  return v.flaw;
}

}  // namespace quantcheck
