// A model may define functions, which the reader replaces by the nodes that they hold.
#pragma once

#include <onnx/onnx_pb.h>

#include "models/onnx/graph.h"

namespace quantcheck::onnx_file {

// Replaces each call of one of the model's functions by the function's body. Throws Error.
void inline_functions(onnx::ModelProto& model, size_t file_bytes);

}  // namespace quantcheck::onnx_file
