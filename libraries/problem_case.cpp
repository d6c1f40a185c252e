#include "libraries/problem_case.h"

#include <quantcheck/helpers.h>

#include <span>

#include "oracle/layout.h"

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

template <class T>
std::vector<T> elements_of(const qc_tensor& tensor) {
  std::vector<T> values(qc_elements(&tensor));
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = static_cast<T>(qc_load(&tensor, i));
  return values;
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

}  // namespace quantcheck
