#include "libraries/problem_case.h"

#include <quantcheck/helpers.h>

#include <span>

#include "oracle/formats/encoding.h"
#include "oracle/layout.h"
#include "oracle/problem.h"

namespace quantcheck {
namespace {

Tensor unfilled_tensor(const Case& test, const qc_tensor& t) {
  Tensor tensor{.dtype = static_cast<DType>(t.dtype),
                .shape = from_layout(test, {t.shape, t.shape + t.rank}),
                .block = qc_is_float(t.dtype) ? 0 : t.block,
                .scale_type = static_cast<DType>(t.scale_dtype)};
  // Only a concat's input may be a view. The stride of an axis of one element does not matter.
  for (int64_t i = t.rank - 1, step = 1; i >= 0 && is_concat(test); step *= t.shape[i--]) {
    if (t.shape[i] > 1 && t.strides[i] != step)
      tensor.strides.assign(t.strides, t.strides + t.rank);
  }
  if (t.qparam_count == 0) return tensor;
  tensor.scale.assign(t.scale, t.scale + t.qparam_count);
  tensor.zero_point.assign(t.zero_point, t.zero_point + t.qparam_count);
  if (t.offset != nullptr) tensor.offset.assign(t.offset, t.offset + t.qparam_count);
  return tensor;
}

void add_named_attributes(const qc_problem& p, Case& test) {
  for (const Attribute* attribute : operator_of(test).attributes) {
    const qc_attribute* given = attribute->field == Attribute::kNamed
                                    ? qc_find_attribute(&p, std::string(attribute->key).c_str())
                                    : nullptr;
    if (given == nullptr) continue;
    if (attribute->kind == Attribute::Kind::real) attribute->set_real(test, given->real);
    if (attribute->is_list())
      attribute->set_list(test, {given->values, given->values + given->count});
    for (int32_t i = 0; i < given->count && !attribute->is_list(); ++i)
      attribute->set(test, given->values[i], i);
  }
}

// A type with a table stores the code, and not the table's entry.
double stored_in(const qc_tensor& tensor, int64_t index) {
  return tensor.table != nullptr ? qc_code(&tensor, index) : qc_load(&tensor, index);
}

template <class T>
std::vector<T> elements_of(const qc_tensor& tensor) {
  std::vector<T> values(qc_elements(&tensor));
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = static_cast<T>(stored_in(tensor, i));
  return values;
}

void add_encoding(const qc_tensor& t, Tensor& tensor) {
  if (t.encoding == nullptr) return;
  tensor.encoding = from_name<Encoding>(t.encoding).value_or(Encoding::none);
  const int64_t count = t.qparam_count / info_of(tensor.encoding).blocks_per_superblock();
  if (t.super_scale != nullptr) tensor.super_scale.assign(t.super_scale, t.super_scale + count);
  if (t.super_offset != nullptr) tensor.super_offset.assign(t.super_offset, t.super_offset + count);
}

int64_t gap_of(const qc_tensor& t) {
  return t.rank < 2 ? 0 : std::max<int64_t>(t.strides[t.rank - 2] - t.shape[t.rank - 1], 0);
}

}  // namespace

Case unfilled_case_of(const qc_problem& p) {
  Case test;
  test.op = from_name<Op>(p.op_name).value_or(Op{});
  test.layout = static_cast<Layout>(p.layout);
  test.groups = p.groups;
  test.axis = p.axis;
  test.quantizer = static_cast<Quantizer>(p.quantizer);
  test.form = {from_name<Form::Operator>(p.model_operator).value_or(Form::Operator::none),
               p.model_version, static_cast<Form::Padding>(p.padding),
               static_cast<Form::Activation>(p.activation)};
  for (const qc_tensor* input : std::span(p.inputs, p.input_count))
    test.inputs.push_back(unfilled_tensor(test, *input));
  if (p.weights != nullptr) test.weights = unfilled_tensor(test, *p.weights);
  if (p.bias != nullptr) test.bias = Bias{static_cast<DType>(p.bias->dtype)};
  for (int i = 0; operator_of(test).operands.has_windows && i < p.output->rank - 2; ++i)
    test.windows.push_back(
        {p.strides[i], p.dilations[i], p.pads_begin[i], p.pads_end[i], p.output_padding[i]});
  add_named_attributes(p, test);
  Output& output = test.output = {static_cast<DType>(p.output->dtype), std::nullopt};
  if (p.output->qparam_count > 0)
    output = {output.dtype, p.output->scale[0], p.output->zero_point[0]};
  if (p.output_min != output.lower_clamp()) output.min = p.output_min;
  if (p.output_max != output.upper_clamp()) output.max = p.output_max;
  return test;
}

Case case_with_constants_of(const qc_problem& p) {
  Case test = unfilled_case_of(p);
  if (test.bias) test.bias->data = elements_of<double>(*p.bias);
  if (p.weights != nullptr)
    test.weights.data =
        data_from_layout(test, test.weights.shape, elements_of<int32_t>(*p.weights));
  return test;
}

Case whole_case_of(const qc_problem& p) {
  Case test = case_with_constants_of(p);
  test.threads = p.threads;
  test.sums = static_cast<Sums>(p.sums);
  if (p.weights != nullptr) add_encoding(*p.weights, test.weights);
  for (size_t i = 0; i < test.inputs.size(); ++i) {
    const qc_tensor& given = *p.inputs[i];
    Tensor& input = test.inputs[i];
    add_encoding(given, input);
    if (given.block != block_for_kernel(test, input)) input.block = given.block;
    const Tensor place{.shape = {given.shape, given.shape + given.rank},
                       .strides = {given.strides, given.strides + given.rank}};
    for (const int64_t offset : memory_offsets(place)) {
      const double stored = stored_in(given, offset);
      input.data.push_back(is_float(input.dtype)
                               ? std::bit_cast<int32_t>(static_cast<float>(stored))
                               : static_cast<int32_t>(stored));
    }
    input.data = data_from_layout(test, input.shape, std::move(input.data));
  }
  if (has_rows(test)) test.gaps = {gap_of(*p.inputs[0]), gap_of(*p.output)};
  return test;
}

}  // namespace quantcheck
