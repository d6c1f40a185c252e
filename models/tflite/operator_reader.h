// Reads a TFLite operator as a case of an operator beyond qc_op.
#pragma once

#include "models/tflite/shapes.h"

namespace quantcheck {

// Gives the case TFLite's fused activation. Throws Unsupported if that is not a clamp.
void fuse_activation(Case& test, fb::Activation activation);

// `type` is the builtin operator's name. Throws Error.
Layer read_tflite_operator(TfliteFile& file, const fb::Graph& graph, const TensorShapes& shapes,
                           const fb::Operator& stored, Op op, std::string_view type);
// Reads a `rearrange` as if its tensors were u8, whatever they are.
Layer read_tflite_movement(TfliteFile& file, const fb::Graph& graph, const TensorShapes& shapes,
                           const fb::Operator& stored, std::string_view type);

}  // namespace quantcheck
