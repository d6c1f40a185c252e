// An ONNX graph's nodes as operators, each with the parameters on both of its sides.
#include "models/onnx/operands.h"

namespace quantcheck::onnx_file {
namespace {

bool is_layer(std::string_view kind) {
  return kind == "Conv" || kind == "ConvTranspose" || kind == "MatMul" || kind == "Gemm" ||
         kind == "Concat";
}

bool has_own_parameters(const Node& node) {
  return node.type.starts_with("QLinear") || node.type == "QGemm";
}

std::vector<Operand> own_inputs(const Node& node) {
  const auto triple = [&](size_t i) {
    return Operand{node.input(i), node.input(i + 1), node.input(i + 2)};
  };
  if (node.type != "QLinearConcat") return {triple(0)};
  std::vector<Operand> inputs;
  for (size_t i = 2; i < node.inputs.size(); i += 3) inputs.push_back(triple(i));
  return inputs;
}

Operand own_output(const Node& node) {
  const std::string kind = kind_of(node);
  size_t scale = kind == "Add" || kind == "Mul" || is_layer(kind) ? 6 : 3;
  if (kind == "Gemm") scale = 7;
  if (kind == "Concat") scale = 0;
  return {node.output(), node.input(scale), node.input(scale + 1)};
}

class Reader {
 public:
  explicit Reader(const Graph& graph) : operands_(graph) {
    for (const auto& [tensor, names] : graph.annotations)
      written_[tensor] = read_[tensor] = {tensor, names.scale, names.zero_point};
    for (const Node& node : graph.nodes) {
      if (node.type != "DequantizeLinear" && !has_own_parameters(node)) continue;
      for (const Operand& input : own_inputs(node)) read_.try_emplace(input.tensor, input);
    }
  }

  void add(const Node& node, QuantizedModel& model) {
    if (node.type == "QuantizeLinear")
      written_[node.output()] = {node.output(), node.input(1), node.input(2)};
    if (node.type == "QuantizeLinear" || node.type == "DequantizeLinear") return;
    Operator op{safe_text(node.name.empty() ? node.output() : node.name), safe_text(node.type),
                safe_text(kind_of(node))};
    find_parameters(node, op);
    if (node.has_subgraph) op.skipped = "the layers inside a subgraph are not read";
    std::vector<Layer> layers;
    if (is_layer(op.kind)) {
      read_layer(op, [&] {
        layers = read_layers(operands_, node);
        return layers.front();
      });
    }
    if (!op.layer || layers.size() == 1) return model.operators.push_back(std::move(op));
    for (size_t i = 0; i < layers.size(); ++i) {
      Operator& part = model.operators.emplace_back(op);
      part.name += fmt::format("[{}]", i);
      part.layer = std::move(layers[i]);
    }
  }

 private:
  static std::optional<Operand> find(const std::map<std::string, Operand>& known,
                                     const std::string& tensor) {
    const auto found = known.find(tensor);
    return found == known.end() ? std::nullopt : std::optional(found->second);
  }

  std::optional<Quantization> resolve(const std::optional<Operand>& operand, Operator& op) const {
    try {
      if (operand && !operand->scale.empty()) return operands_.quantization(*operand, "");
    } catch (const Unsupported&) {
      return std::nullopt;
    } catch (const Error& flaw) {
      op.skipped = flaw.what();
      op.invalid = true;
    }
    return std::nullopt;
  }

  void find_parameters(const Node& node, Operator& op) {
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
      for (size_t i = 0; i < count; ++i) inputs.push_back(operands_.dequantized(node.input(i)));
      output = operands_.quantized(node.output());
    }
    for (const std::optional<Operand>& input : inputs) {
      if (input) operands_.budget.spend(std::ssize(input->scale) + std::ssize(input->zero_point));
      if (const auto found = resolve(input, op)) op.inputs.push_back(*found);
    }
    op.output = resolve(output, op);
  }

  Operands operands_;
  // The parameters that an integer tensor's producer, and its first consumer, give it.
  std::map<std::string, Operand> written_;
  std::map<std::string, Operand> read_;
};

}  // namespace

QuantizedModel model_of(Graph graph) {
  infer_shapes(graph);
  QuantizedModel model{"ONNX", {}};
  Reader reader(graph);
  for (const Node& node : graph.nodes) reader.add(node, model);
  return model;
}

}  // namespace quantcheck::onnx_file
