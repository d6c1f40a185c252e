// A Dataflow says which tensors each node of a model's main graph reads and writes. It leaves out
// the constants, and the nodes that only compute constants or shapes.
#pragma once

#include <map>

#include "models/arrays/array.h"
#include "models/formula.h"

namespace quantcheck {

struct FlowTensor {
  std::optional<ElementType> type;
  std::optional<Shape> shape;
  std::optional<Quantization> quantization;
  std::optional<int32_t> number;      // TFLite's tools know a tensor by its number.
  std::optional<Shape> stated_shape;  // An input has its shape here as the file leaves it.
};

struct FlowNode {
  std::string name;  // These three are as in ModelNode.
  std::string type;
  std::string kind;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::optional<size_t> number;  // TFLite's errors know an operator by its number.
  bool is_quantized = false;
  // In ONNX's QDQ form, most conversions are only a way to spell their neighbours' parameters.
  bool is_notation = false;
  // One of these two may give the node's own output where no layer does. The movement is a
  // `rearrange` without data, whose type means nothing.
  std::optional<Formula> formula;
  std::optional<Case> movement;
};

struct Dataflow {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<std::string>
      defaults;                 // These are inputs too, but are read as the constants they have.
  std::vector<FlowNode> nodes;  // Each node comes after those that write its inputs.
  std::map<std::string, FlowTensor> tensors;

  const FlowTensor& tensor(const std::string& name) const {
    static const FlowTensor unknown;
    const auto found = tensors.find(name);
    return found == tensors.end() ? unknown : found->second;
  }
};

}  // namespace quantcheck
