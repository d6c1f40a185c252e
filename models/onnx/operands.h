// Where an ONNX node's operands and their parameters are, in the QOperator and the QDQ form.
#pragma once

#include "models/onnx/graph.h"
#include "models/reading.h"

namespace quantcheck::onnx_file {

// The names of an integer tensor and of its parameters.
struct Operand {
  std::string tensor;
  std::string scale;
  std::string zero_point;
  const Node* converter = nullptr;  // The QuantizeLinear or DequantizeLinear that names them.
};

class Operands {
 public:
  explicit Operands(const Graph& whole);

  const Graph& graph;
  Allowance budget;

  // Through Identity and a Cast that changes nothing.
  const std::string& source(const std::string& name) const;
  const Constant* constant(const std::string& name) const { return graph.constant(source(name)); }
  const Node* producer(const std::string& name, std::string_view type) const;
  const Node* consumer(const std::string& name, std::string_view type) const;
  // Null unless nothing else needs the tensor, so that the consumer can be fused.
  const Node* only_consumer(const std::string& name) const;

  // Of a float tensor that a DequantizeLinear writes, or that a QuantizeLinear reads.
  std::optional<Operand> dequantized(const std::string& name) const;
  std::optional<Operand> quantized(const std::string& name) const;
  // An integer operator's operand, whose scale only an annotation can give.
  Operand annotated(const std::string& tensor, const std::string& zero_point) const;

  // All throw Error, or Unsupported for what no case can hold.
  Quantization quantization(const Operand& operand, std::string_view role) const;
  std::vector<double> values(const std::string& name, std::string_view role);
  std::vector<float> scales(const Operand& operand, std::string_view role);
  std::vector<int32_t> zero_points(const Operand& operand, std::string_view role);
  // `axis` is that of the parameters, unless a DequantizeLinear names one.
  StoredWeights weights(const Operand& operand, int64_t axis);
  const Constant& required(const std::string& name, std::string_view role) const;

 private:
  DType type_of(const Operand& operand, std::string_view role, bool (*is_allowed)(DType)) const;

  std::map<std::string_view, const Node*> producers_;
  std::map<std::string_view, const std::string*> sources_;
  // The first of each type, and how many there are in all.
  std::map<std::pair<std::string_view, std::string_view>, const Node*> consumers_;
  std::map<std::string_view, std::pair<const Node*, size_t>> uses_;
};

// The weights of a MatMulNBits whose input is of this type. Throws as Operands does.
Tensor nbits_weights(Operands& operands, const Node& node, DType real_type);

// One layer, or one per matrix of a batch of weights. Throws as Operands does.
std::vector<Layer> read_layers(Operands& operands, const Node& node);

}  // namespace quantcheck::onnx_file
