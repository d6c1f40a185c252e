// This is what the two readers share for the operators beyond qc_op.
#include <map>

#include "models/reading.h"
#include "oracle/operators/attributes.h"
#include "oracle/validate.h"

namespace quantcheck {
namespace {

void require_case(const Case& test) {
  if (const std::optional<Flaw> flaw = find_shape_flaw(test))
    throw Error(fmt::format("no case can hold it: {}: {}", flaw->field, flaw->message));
}

}  // namespace

std::optional<Op> further_operator_of(std::string_view kind) {
  using enum Op;
  static const std::map<std::string_view, Op> operators{{"Add", add},
                                                        {"Sub", sub},
                                                        {"Mul", mul},
                                                        {"AveragePool", average_pool},
                                                        {"GlobalAveragePool", average_pool},
                                                        {"MaxPool", max_pool},
                                                        {"GlobalMaxPool", max_pool},
                                                        {"ReduceMean", mean},
                                                        {"ReduceSum", sum},
                                                        {"Softmax", softmax},
                                                        {"Sigmoid", sigmoid},
                                                        {"Tanh", tanh},
                                                        {"HardSwish", hard_swish},
                                                        {"LeakyRelu", leaky_relu},
                                                        {"Gelu", gelu},
                                                        {"Relu", relu},
                                                        {"Clip", relu},
                                                        {"QuantizeLinear", quantize},
                                                        {"DequantizeLinear", dequantize},
                                                        {"Resize", resize},
                                                        {"Pad", pad},
                                                        {"Reshape", rearrange},
                                                        {"Flatten", rearrange},
                                                        {"Squeeze", rearrange},
                                                        {"Unsqueeze", rearrange},
                                                        {"Transpose", rearrange},
                                                        {"Slice", rearrange},
                                                        {"Gather", rearrange}};
  const auto found = operators.find(kind);
  return found == operators.end() ? std::nullopt : std::optional(found->second);
}

void add_further_layer(ModelNode op, const Sizes& sizes, const std::function<Layer()>& read,
                       QuantizedModel& model) {
  const auto read_or_skip = [&]() -> std::vector<Layer> {
    try {
      Layer layer = read();
      require_case(layer.test);
      return {std::move(layer)};
    } catch (const Error& error) {
      throw Unsupported(error.what());
    }
  };
  op.is_further = true;
  add_layers(std::move(op), sizes, read_or_skip, model);
}

Case movement_of(Layer layer) {
  require(layer.assumptions.empty() && layer.test.input().data.empty(), "it is not as it runs");
  require_case(layer.test);
  return std::move(layer.test);
}

bool takes_inputs_of(const Formula& formula, const FlowNode& node) {
  const auto is_variable = [](const Formula::Operand& operand) { return !operand.constant; };
  return formula.operands.size() <= Formula::kMostOperands && node.outputs.size() == 1 &&
         std::ranges::count_if(formula.operands, is_variable) == std::ssize(node.inputs);
}

void set_reduced_axes(Case& test, const Shape& axes, bool keeps_dimensions) {
  std::set<int64_t> ascending;
  for (const int64_t axis : axes)
    ascending.insert(static_cast<int64_t>(axis_in(axis, test.input().shape.size())));
  attributes::kAxes.set_list(test, {ascending.begin(), ascending.end()});
  attributes::kKeepDims.set(test, keeps_dimensions ? 1 : 0);
}

void set_reshape(Case& test, const std::optional<Shape>& result) {
  require(is_known(result), "the shape of its output cannot be worked out");
  attributes::kNewShape.set_list(test, result->empty() ? Shape{1} : *result);
}

void set_transpose(Case& test, const Shape& permutation) {
  Shape order;
  for (const int64_t axis : permutation)
    order.push_back(static_cast<int64_t>(axis_in(axis, test.input().shape.size())));
  set_choice(test, attributes::kMovement, Movement::transpose);
  attributes::kPermutation.set_list(test, std::move(order));
}

void set_gather(Case& test, int64_t axis, Shape indices) {
  const size_t own = axis_in(axis, test.input().shape.size());
  for (int64_t& index : indices) index += index < 0 ? test.input().shape[own] : 0;
  set_choice(test, attributes::kMovement, Movement::gather);
  attributes::kGatherAxis.set(test, static_cast<int64_t>(own));
  attributes::kIndices.set_list(test, std::move(indices));
}

void begin_slice(Case& test) {
  const Shape& shape = test.input().shape;
  set_choice(test, attributes::kMovement, Movement::slice);
  attributes::kNewShape.set_list(test, shape);
  attributes::kStarts.set_list(test, Shape(shape.size(), 0));
  attributes::kSteps.set_list(test, Shape(shape.size(), 1));
}

void slice_axis(Case& test, size_t axis, int64_t begin, int64_t end, int64_t step) {
  require(step != 0 && step >= -kMaxElements && step <= kMaxElements, "a step is {}", step);
  const int64_t size = test.input().shape[axis];
  const int64_t shift = step < 0 ? 1 : 0;
  for (int64_t* index : {&begin, &end})
    *index = std::clamp(*index < 0 ? *index + size : *index, -shift, size - shift);
  const auto set = [&](const Attribute& list, int64_t value) {
    Shape values = list.list(test);
    values[axis] = value;
    list.set_list(test, std::move(values));
  };
  set(attributes::kStarts, std::max<int64_t>(begin, 0));
  set(attributes::kSteps, step);
  set(attributes::kNewShape,
      std::max<int64_t>((end - begin + step + (step < 0 ? 1 : -1)) / step, 0));
}

}  // namespace quantcheck
