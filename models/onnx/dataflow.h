// Follows the tensors through an ONNX graph.
#pragma once

#include "models/onnx/graph.h"

namespace quantcheck::onnx_file {

// Returns the dataflow without formulas and movements. `sources` gets the graph's node for each of
// its nodes.
Dataflow wiring_of(const Graph& graph, std::vector<const Node*>* sources = nullptr);

// Gives the node a formula or a movement, if there is one for it.
void add_arithmetic(class Operands& operands, const Node& source, FlowNode& node);

// Returns a model that has only the nodes between these tensors. The optimizer fuses the QDQ form
// only among its neighbours, so a QuantizeLinear that writes an input stays, and so does a
// DequantizeLinear that reads the output. `inputs` gets the names of the model's own inputs.
std::string cut_out(Graph graph, const Shapes& shapes, std::vector<std::string>& inputs,
                    const std::string& output);

}  // namespace quantcheck::onnx_file
