// Reads the Relu and Clip nodes after an ONNX operator as its fused clamp.
#pragma once

#include "models/onnx/operands.h"

namespace quantcheck::onnx_file {

struct RealClamp {
  std::optional<double> low;
  std::optional<double> high;
};

// Returns nullopt unless the node is a Relu, or a Clip with constant bounds.
std::optional<RealClamp> clamp_of(const Operands& operands, const Node& node);

// Joins the clamps that alone read the tensor `result`, and moves `result` past them.
RealClamp fuse_clamps(const Operands& operands, std::string& result);

// Gives the case's output this clamp, whose bounds are real values or else codes.
void set_clamp(Case& test, const RealClamp& clamp, bool is_real);

}  // namespace quantcheck::onnx_file
