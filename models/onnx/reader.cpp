// Lists an ONNX graph's nodes as operators, each with the parameters of its inputs and its output.
#include <algorithm>

#include "models/onnx/clamps.h"
#include "models/onnx/dataflow.h"

namespace quantcheck::onnx_file {
namespace {

// True for a node of any domain whose name suggests a layer, even if quantcheck cannot read it.
bool may_hold_layer(const Node& node) {
  constexpr std::string_view kWords[] = {"Conv",   "MatMul", "Gemm", "Concat", "Attention",
                                         "Einsum", "LSTM",   "GRU",  "RNN",    "MoE"};
  return std::ranges::any_of(
      kWords, [&](std::string_view word) { return node.type.find(word) != std::string::npos; });
}

class Reader {
 public:
  Reader(const Graph& graph, const Sizes& sizes) : operands_(graph), sizes_(sizes) {
    for (const auto& [tensor, names] : graph.annotations)
      written_[tensor] = read_[tensor] = {tensor, names.scale, names.zero_point};
    for (const Node& node : graph.nodes) {
      if (node.type != "DequantizeLinear" && !has_own_parameters(node)) continue;
      for (const Operand& input : own_inputs(node)) read_.try_emplace(input.tensor, input);
    }
  }

  // `position` is the node's place in the model's dataflow, if it has one.
  void add(const Node& node, std::optional<size_t> position, QuantizedModel& model) {
    add_operators(node, position, model);
    if (position) add_arithmetic(operands_, node, model.flow.nodes[*position]);
  }

 private:
  void add_operators(const Node& node, std::optional<size_t> position, QuantizedModel& model) {
    if (node.type == "QuantizeLinear")
      written_[node.output()] = {node.output(), node.input(1), node.input(2)};
    if (operands_.graph.constant(node.output()) != nullptr) return;
    const bool converts = node.type == "QuantizeLinear" || node.type == "DequantizeLinear";
    if (converts && !is_conversion_of_its_own(node)) return;
    ModelNode op = operator_of(node);
    op.position = position;
    if (!converts) find_parameters(node, op);
    if (const std::optional<Op> further = further_operator_for(node, op, converts)) {
      op.number_format =
          converts ? "conversion" : fmt::format("{}-bit", bits_of(op.inputs[0].dtype));
      const std::optional<Quantization> of_codes =
          op.requantizes ? std::nullopt : std::optional(op.inputs[0]);
      add_further_layer(
          op, sizes_, [&] { return read_onnx_operator(operands_, node, *further, of_codes); },
          model);
    } else if (may_hold_layer(node)) {
      op.number_format = number_format(node);
      add_layers(op, sizes_, [&] { return read_layers(operands_, node); }, model);
    } else {
      model.operators.push_back(op);
    }
    for (const Node& inner : node.nested) {
      if (!may_hold_layer(inner) && !operands_.graph.functions.contains(inner.type)) continue;
      ModelNode& listed = model.operators.emplace_back(operator_of(inner));
      listed.number_format = "unknown";
      listed.skipped = fmt::format("it is in a subgraph of {}, which is not read", op.name);
    }
  }

  static std::optional<Operand> find(const std::map<std::string, Operand>& known,
                                     const std::string& tensor) {
    const auto found = known.find(tensor);
    return found == known.end() ? std::nullopt : std::optional(found->second);
  }

  // A MatMul's operand may be transposed after it is dequantized.
  std::optional<Operand> dequantized_input(const Node& node, size_t index) const {
    const std::string& name = node.input(index);
    return operands_.dequantized(node.type == "MatMul" ? operands_.untransposed(name).value_or(name)
                                                       : name);
  }

  // A converter stands alone at an edge of the graph, or where it requantizes. The others belong to
  // the operators next to them.
  bool is_conversion_of_its_own(const Node& node) const {
    const Graph& graph = operands_.graph;
    const std::string& input = operands_.source(node.input(0));
    if (operands_.constant(input) != nullptr) return false;
    if (node.type == "DequantizeLinear")
      return std::ranges::count(graph.outputs, node.output()) > 0;
    return std::ranges::count(graph.inputs, input) > 0 || operands_.dequantized(input);
  }

  // Returns the operator beyond qc_op that a node with quantized activations is, if it is one.
  std::optional<Op> further_operator_for(const Node& node, const ModelNode& op,
                                         bool converts) const {
    if (op.inputs.empty() && !converts) return std::nullopt;
    // An operator whose result stays a float is not a quantized one.
    if (!converts && op.requantizes && !has_own_parameters(node)) {
      std::string result = node.output();
      fuse_clamps(operands_, result);
      if (!operands_.quantized(result)) return std::nullopt;
    }
    if (op.kind != "MatMul") {
      const std::optional<Op> further = further_operator_of(op.kind);
      // On bare codes, only an operator that moves them is a quantized one.
      const bool is_quantized =
          op.requantizes || (further && quantcheck::operator_of(*further).should_keep_parameters());
      return is_quantized ? further : std::nullopt;
    }
    if (node.type != "MatMul" && node.type != "QLinearMatMul") return std::nullopt;
    const std::optional<Operand> second =
        node.type == "MatMul" ? dequantized_input(node, 1) : operand_at(node, 3);
    if (!second || operands_.constant(second->tensor) != nullptr) return std::nullopt;
    // A model may quantize its float weights as it runs.
    const Node* quantizer = operands_.producer(second->tensor, "QuantizeLinear");
    const bool has_weights =
        quantizer != nullptr && operands_.constant(quantizer->input(0)) != nullptr;
    return has_weights ? std::nullopt : std::optional(Op::batch_matmul);
  }

  // Returns the type in which a tensor is stored. This looks through a DequantizeLinear, and
  // through one operator after it that only moves values.
  std::string stored_type(const std::string& name) const {
    std::optional<Operand> operand = operands_.dequantized(name);
    for (const char* type : {"Transpose", "Reshape", "Unsqueeze"}) {
      if (const Node* mover = operands_.producer(name, type))
        operand = operands_.dequantized(mover->input(0));
    }
    const int32_t code = operands_.graph.value(operand ? operand->tensor : name).type;
    return code == 0 && operand ? "int8" : type_name(code);
  }

  std::string number_format(const Node& node) const {
    const std::vector<std::string> names = operands_of(node);
    if (names.empty()) return "float";
    if (node.type == "MatMulNBits")
      return fmt::format("weight-only {}-bit", node.integer("bits", 4));
    const bool is_dynamic = node.type.starts_with("DynamicQuantize") ||
                            operands_.producer(names[0], "DynamicQuantizeLinear") != nullptr;
    const bool has_weights = names.size() > 1 && kind_of(node) != "Concat";
    const std::string format = number_format_of(
        stored_type(names[0]), has_weights ? stored_type(names[1]) : "", is_dynamic);
    const bool is_named_so =
        node.type.starts_with('Q') || node.type.find("Integer") != std::string::npos;
    return format == "float" && is_named_so ? "8-bit" : format;
  }

  std::optional<Quantization> resolve(const std::optional<Operand>& operand, ModelNode& op) const {
    if (!operand || operand->scale.empty()) return std::nullopt;
    return find_quantization(op, [&] { return operands_.quantization(*operand, ""); });
  }

  void find_parameters(const Node& node, ModelNode& op) {
    std::vector<std::optional<Operand>> inputs;
    std::optional<Operand> output;
    const int32_t type = operands_.graph.value(node.input(0)).type;
    const size_t count = op.kind == "Concat" ? node.inputs.size() : 1;
    if (has_own_parameters(node)) {
      for (const Operand& input : own_inputs(node)) inputs.emplace_back(input);
      output = written_[node.output()] = own_output(node);
    } else if (type == kUint8 || type == kInt8) {
      for (size_t i = 0; i < count; ++i) inputs.push_back(find(written_, node.input(i)));
      op.requantizes = false;
      if (operands_.graph.value(node.output()).type == type) {
        output = find(read_, node.output());
        if (!inputs.empty() && inputs[0]) written_.try_emplace(node.output(), *inputs[0]);
      }
    } else {
      for (size_t i = 0; i < count; ++i) inputs.push_back(dequantized_input(node, i));
      output = operands_.quantized(node.output());
    }
    for (const std::optional<Operand>& input : inputs) {
      if (input) operands_.budget.spend(std::ssize(input->scale) + std::ssize(input->zero_point));
      if (const auto found = resolve(input, op)) op.inputs.push_back(*found);
    }
    op.output = resolve(output, op);
  }

  Operands operands_;
  const Sizes& sizes_;
  // These hold the parameters that an integer tensor gets from its producer, and from its first
  // consumer.
  std::map<std::string, Operand> written_;
  std::map<std::string, Operand> read_;
};

}  // namespace

QuantizedModel model_of(Graph graph, const Shapes& shapes) {
  std::map<std::string, std::optional<Shape>> stated;
  for (const std::string& name : graph.inputs) stated[name] = graph.value(name).shape;
  const Sizes sizes = infer_shapes(graph, shapes);
  QuantizedModel model{"ONNX", {}, sizes.note};
  std::vector<const Node*> in_flow;
  model.flow = wiring_of(graph, &in_flow);
  for (const std::string& name : model.flow.inputs)
    model.flow.tensors[name].stated_shape = stated[name];
  Reader reader(graph, sizes);
  for (size_t next = 0; const Node& node : graph.nodes) {
    const bool is_in_flow = next < in_flow.size() && in_flow[next] == &node;
    reader.add(node, is_in_flow ? std::optional(next++) : std::nullopt, model);
  }
  return model;
}

}  // namespace quantcheck::onnx_file
