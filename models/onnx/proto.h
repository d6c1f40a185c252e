// What the three files that need protobuf share.
#pragma once

#include <onnx/onnx_pb.h>

#include "models/onnx/graph.h"

namespace quantcheck::onnx_file {

// Replaces each call of one of the model's functions by its body. Throws Error.
void inline_functions(onnx::ModelProto& model, size_t file_bytes);

void write_node(const Node& node, onnx::NodeProto& stored);
void write_constant(const Constant& constant, onnx::TensorProto& tensor);

}  // namespace quantcheck::onnx_file
