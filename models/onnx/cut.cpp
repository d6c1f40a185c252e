// Cuts a part out of an ONNX graph, and keeps it as the model has spelled it.
#include "models/onnx/dataflow.h"
#include "models/onnx/operands.h"

namespace quantcheck::onnx_file {

std::string cut_out(Graph graph, const Shapes& shapes, std::vector<std::string>& inputs,
                    const std::string& output) {
  infer_shapes(graph, shapes);
  const Operands operands(graph);
  Graph part{.outputs = {output}, .opset = graph.opset};
  for (std::string& name : inputs) {
    if (const Node* quantizer = operands.producer(name, "QuantizeLinear"))
      name = quantizer->input(0);
  }
  if (const Node* dequantizer = operands.consumer(output, "DequantizeLinear"))
    part.outputs = {dequantizer->output()};
  part.inputs = inputs;
  std::set<std::string> needed{part.outputs[0]};
  const auto is_computed = [&](const std::string& name) {
    return needed.contains(name) && graph.constant(name) == nullptr &&
           std::ranges::count(inputs, name) == 0;
  };
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (std::ranges::none_of(node->outputs, is_computed)) continue;
    part.nodes.insert(part.nodes.begin(), *node);
    needed.insert(node->inputs.begin(), node->inputs.end());
  }
  for (const std::string& name : needed) {
    if (const Constant* constant = graph.constant(name)) part.constants[name] = *constant;
    part.values[name] = graph.value(name);
  }
  return serialize(part);
}

}  // namespace quantcheck::onnx_file
