#include "models/onnx/dataflow.h"

#include "models/onnx/clamps.h"

namespace quantcheck::onnx_file {
namespace {

std::optional<Quantization> parameters_if_any(const Operands& operands,
                                              const Operand& operand) try {
  if (operand.scale.empty()) return std::nullopt;
  return operands.quantization(operand, "");
} catch (const Error&) {
  return std::nullopt;
}

bool has_codes(const Graph& graph, const std::string& name) {
  return bits_of(dtype_of(graph.value(name).type).value_or(DType::f32)) <= 16 &&
         !is_float(*dtype_of(graph.value(name).type));
}

// A tensor has the parameters that its writer states, or else those of its first reader.
void note_parameters(const Operands& operands, const Node& node, Dataflow& flow) {
  const auto note = [&](const Operand& operand) {
    std::optional<Quantization>& own = flow.tensors[operand.tensor].quantization;
    if (!own) own = parameters_if_any(operands, operand);
  };
  if (node.type == "QuantizeLinear") note({node.output(), node.input(1), node.input(2)});
  if (has_own_parameters(node)) note(own_output(node));
  if (node.type != "DequantizeLinear" && !has_own_parameters(node)) return;
  for (const Operand& input : own_inputs(node)) note(input);
}

// Each member function throws Error if the node has no formula.
class FormulaReader {
 public:
  FormulaReader(Operands& operands, const Node& node, const FlowNode& flow)
      : operands_(operands), node_(node), flow_(flow) {}

  Formula read() {
    const std::string& type = node_.type;
    const bool converts = type == "QuantizeLinear" || type == "DequantizeLinear";
    const std::string& real = type == "DequantizeLinear" ? node_.output() : node_.input(0);
    require(operands_.graph.value(real).type == kFloat && node_.outputs.size() == 1, "no float32");
    if (type == "BatchNormalization") return batch_normalization();
    const std::optional<RealClamp> clamp = clamp_of(operands_, node_);
    formula_.function =
        function_named(converts || clamp ? "Identity" : (type == "LeakyRelu" ? "PRelu" : type));
    const size_t count = converts || clamp ? 1 : node_.inputs.size();
    require(formula_.function != nullptr && count <= 2 && count >= 1, "no function");
    for (size_t i = 0; i < count; ++i) {
      const bool is_variable = std::ranges::count(flow_.inputs, node_.input(i)) > 0;
      formula_.operands.push_back({is_variable ? std::nullopt : std::optional(constant(i))});
    }
    if (type == "Min" || type == "Max") require(count == 2, "one operand");
    if (clamp) formula_.clamp = {clamp->low.value_or(-HUGE_VAL), clamp->high.value_or(HUGE_VAL)};
    if (type == "LeakyRelu") formula_.add_constant(node_.real("alpha", 0.01F));
    if (type == "Elu") formula_.add_constant(node_.real("alpha", 1));
    if (type == "HardSigmoid") {
      formula_.add_constant(node_.real("alpha", 0.2F));
      formula_.add_constant(node_.real("beta", 0.5F));
    }
    if (type == "QuantizeLinear")
      formula_.output =
          operands_.quantization({node_.output(), node_.input(1), node_.input(2)}, "");
    if (type == "DequantizeLinear")
      formula_.operands[0].quantization = operands_.quantization(operand_at(node_, 0), "");
    return formula_;
  }

 private:
  // The constant may come from a DequantizeLinear.
  Bounded constant(size_t index) {
    const std::optional<Operand> stored = operands_.dequantized(node_.input(index));
    const std::string& name = stored ? stored->tensor : node_.input(index);
    Bounded result{operands_.required(name, "").shape, operands_.values(name, "")};
    if (!stored) return result;
    const std::vector<float> scales = operands_.scales(*stored, "");
    const std::vector<int32_t> zeros = operands_.zero_points(*stored, "");
    const int64_t run = scales.size() == 1
                            ? 1
                            : row_major_strides(result.shape)[axis_in(
                                  stored->converter->integer("axis", 1), result.shape.size())];
    for (size_t i = 0; i < result.middle.size(); ++i) {
      result.middle[i] = round_to(DType::f32, (result.middle[i] - zeros[i / run % zeros.size()]) *
                                                  scales[i / run % scales.size()]);
    }
    return result;
  }

  Formula batch_normalization() {
    const size_t rank = operands_.graph.value(node_.input(0)).shape.value_or(Shape{}).size();
    require(rank >= 2 && node_.integer("training_mode", 0) == 0, "no rule");
    Bounded factor = constant(1);
    Bounded bias = constant(2);
    Bounded mean = constant(3);
    const Values variance = constant(4).middle;
    for (Bounded* list : {&factor, &bias, &mean}) {
      require(list->middle.size() == variance.size(), "another count");
      list->shape.assign(rank - 1, 1);
      list->shape[0] = std::ssize(variance);
    }
    for (size_t c = 0; c < variance.size(); ++c) {
      factor.middle[c] /= std::sqrt(variance[c] + node_.real("epsilon", 1e-5F));
      mean.middle[c] *= factor.middle[c];
    }
    return {function_named("Affine"), {{}, {factor}, {bias}, {mean}}};
  }

  Operands& operands_;
  const Node& node_;
  const FlowNode& flow_;
  Formula formula_;
};

}  // namespace

Dataflow wiring_of(const Graph& graph, std::vector<const Node*>* sources) {
  const Operands operands(graph);
  Dataflow flow{.outputs = graph.outputs};
  std::set<std::string> variables;
  const auto add_variable = [&](const std::string& name, std::vector<std::string>& list) {
    if (name.empty() || graph.constant(name) != nullptr || !variables.insert(name).second) return;
    list.push_back(name);
    FlowTensor& tensor = flow.tensors[name];
    tensor.type = element_type_named(type_name(graph.value(name).type));
    tensor.shape = graph.value(name).shape;
  };
  for (const std::string& name : graph.inputs) {
    add_variable(name, flow.inputs);
    if (graph.constant(name) != nullptr) flow.defaults.push_back(name);
  }
  for (const Node& source : graph.nodes) {
    const ModelNode named = operator_of(source);
    FlowNode node{named.name, named.type, named.kind};
    for (const std::string& name : source.inputs) {
      if (variables.contains(name)) node.inputs.push_back(name);
      node.is_quantized |= has_codes(graph, name) || operands.dequantized(name).has_value();
    }
    // A subgraph may read any tensor, and a random number has no input at all.
    const bool has_hidden_inputs = !source.nested.empty() || source.type.starts_with("Random");
    if (node.inputs.empty() && !has_hidden_inputs) continue;
    for (const std::string& name : source.outputs) add_variable(name, node.outputs);
    if (node.outputs.empty()) continue;
    node.is_quantized |= source.type == "QuantizeLinear";
    node.is_notation = source.type == "DequantizeLinear" || source.type == "Identity";
    note_parameters(operands, source, flow);
    flow.nodes.push_back(std::move(node));
    if (sources != nullptr) sources->push_back(&source);
  }
  return flow;
}

void add_arithmetic(Operands& operands, const Node& source, FlowNode& node) try {
  if (source.type != node.kind) return;
  if (further_operator_of(node.kind) == Op::rearrange || node.kind == "Identity") {
    require(node.inputs.size() == 1 && node.inputs[0] == source.input(0), "not constant");
    node.movement =
        movement_of(read_onnx_operator(operands, source, Op::rearrange, Quantization{}));
    return;
  }
  Formula formula = FormulaReader(operands, source, node).read();
  if (takes_inputs_of(formula, node)) node.formula = std::move(formula);
} catch (const Error&) {
  return;  // The node stays unchecked.
}

}  // namespace quantcheck::onnx_file
