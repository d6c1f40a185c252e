// Follows the tensors through the main graph of a TFLite model.
#pragma once

#include "models/tflite/shapes.h"

namespace quantcheck {

// Returns the graph's inputs, outputs and tensors, without its nodes.
Dataflow tensors_of(const fb::Graph& graph, const TensorShapes& shapes);

// Adds the operator to the dataflow, unless it only computes a constant or a shape, and returns
// its position there. `op` is the same operator as the reader has listed it.
std::optional<size_t> add_to_dataflow(TfliteFile& file, const fb::Graph& graph,
                                      const TensorShapes& shapes, const fb::Operator& stored,
                                      const ModelNode& op, Dataflow& flow);

}  // namespace quantcheck
