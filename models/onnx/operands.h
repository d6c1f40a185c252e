// Finds an ONNX node's operands and their parameters, in the QOperator form and in the QDQ form.
#pragma once

#include "models/onnx/graph.h"

namespace quantcheck::onnx_file {

// Names an integer tensor and its parameters.
struct Operand {
  std::string tensor;
  std::string scale;
  std::string zero_point;
  // This is the QuantizeLinear or DequantizeLinear that names them, if any.
  const Node* converter = nullptr;
};

// Returns the operand that is input number `index`, with its scale and zero point after it.
inline Operand operand_at(const Node& node, size_t index) {
  return {node.input(index), node.input(index + 1), node.input(index + 2)};
}

// Returns the node's name, type and kind.
ModelNode operator_of(const Node& node);

// A QLinear operator or a QGemm names the parameters of its own activations.
bool has_own_parameters(const Node& node);
std::vector<Operand> own_inputs(const Node& node);
Operand own_output(const Node& node);

class Operands {
 public:
  explicit Operands(const Graph& whole);

  const Graph& graph;
  Allowance budget;

  // Returns the tensor's origin, looking through each Identity and each Cast that changes nothing.
  const std::string& source(const std::string& name) const;
  const Constant* constant(const std::string& name) const { return graph.constant(source(name)); }
  const Node* producer(const std::string& name, std::string_view type) const;
  const Node* consumer(const std::string& name, std::string_view type) const;
  // Returns the tensor's consumer if nothing else needs the tensor, so that it can be fused.
  // Otherwise returns null.
  const Node* only_consumer(const std::string& name) const;

  // These return the integer operand behind a float tensor that a DequantizeLinear writes, or that
  // a QuantizeLinear reads.
  std::optional<Operand> dequantized(const std::string& name) const;
  std::optional<Operand> quantized(const std::string& name) const;
  // Returns the input of the Transpose that writes this tensor, if that swaps the last two axes.
  std::optional<std::string> untransposed(const std::string& name) const;
  // Returns an operand of ConvInteger or MatMulInteger, whose scale only an annotation can give.
  Operand annotated(const std::string& tensor, const std::string& zero_point) const;

  // The functions below throw Error for an invalid operand, and Unsupported for one that no case
  // holds.
  Quantization quantization(const Operand& operand, std::string_view role) const;
  std::vector<double> values(const std::string& name, std::string_view role);
  std::vector<float> scales(const Operand& operand, std::string_view role);
  std::vector<int32_t> zero_points(const Operand& operand, std::string_view role);
  // The parameters vary along `axis`, unless a DequantizeLinear names another.
  StoredWeights weights(const Operand& operand, int64_t axis);
  const Constant& required(const std::string& name, std::string_view role) const;

 private:
  DType type_of(const Operand& operand, std::string_view role, bool (*is_allowed)(DType)) const;

  std::map<std::string_view, const Node*> producers_;
  std::map<std::string_view, const std::string*> sources_;
  // consumers_ has a tensor's first consumer of each type. uses_ has its last consumer of any type,
  // and the number of its uses.
  std::map<std::pair<std::string_view, std::string_view>, const Node*> consumers_;
  std::map<std::string_view, std::pair<const Node*, size_t>> uses_;
};

// Returns the weights of a MatMulNBits whose input has this type. Throws as Operands does.
Tensor nbits_weights(Operands& operands, const Node& node, DType real_type);

// Returns one layer, or one for each matrix of a batch of weights. Throws as Operands does.
std::vector<Layer> read_layers(Operands& operands, const Node& node);

// Reads a node as an operator beyond qc_op. If the node takes codes without their parameters,
// `of_codes` gives those. Throws Error.
Layer read_onnx_operator(Operands& operands, const Node& node, Op op,
                         const std::optional<Quantization>& of_codes);

}  // namespace quantcheck::onnx_file
