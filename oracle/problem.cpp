#include "oracle/problem.h"

#include <algorithm>
#include <cstring>

#include "oracle/attribute.h"
#include "oracle/formats/quantizer.h"
#include "oracle/operators/form.h"

namespace quantcheck {

ProblemFields problem_fields_of(const Case& test) {
  ProblemFields fields{{.struct_size = sizeof(qc_problem),
                        .op = std::min<int32_t>(static_cast<int32_t>(test.op), QC_OTHER_OP),
                        .groups = 1,
                        .strides = {1, 1, 1},
                        .dilations = {1, 1, 1}}};
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): each name is a string literal.
  fields.problem.op_name = name_of(test.op).data();
  for_each_attribute(test, [&](const Attribute& attribute, std::span<const int64_t> values) {
    if (attribute.field == Attribute::kNamed && !(attribute.is_list() && values.empty())) {
      ProblemFields::Named& named = fields.named.emplace_back();
      named.name = attribute.key;
      if (attribute.kind == Attribute::Kind::real) {
        named.real = Attribute::real_of(values[0]);
      } else {
        named.values.assign(values.begin(), values.end());
      }
      if (!attribute.choices.empty()) named.choice = attribute.choices[values[0]];
    }
    for (size_t i = 0; i < values.size() && attribute.field >= 0; ++i) {
      const auto value = static_cast<int32_t>(values[i]);
      std::memcpy(reinterpret_cast<char*>(&fields.problem) + attribute.field + i * sizeof value,
                  &value, sizeof value);
    }
  });
  if (const Form::Operator op = form_of(test).op; op != Form::Operator::none)
    std::ranges::copy(name_of(op), fields.problem.model_operator);
  return fields;
}

int32_t block_for_kernel(const Case& test, const Tensor& tensor) {
  const int64_t block = is_float(tensor.dtype) ? input_block(test) : tensor.block;
  return static_cast<int32_t>(block == kWholeRow ? tensor.shape.back() : block);
}

}  // namespace quantcheck
