// GraphBuilder has the steps that the writers of ONNX layers and of other operators share.
#pragma once

#include "models/onnx/graph.h"
#include "models/writing.h"

namespace quantcheck::onnx_file {

class GraphBuilder {
 protected:
  explicit GraphBuilder(Export file) : file_(std::move(file)) {}

  // Returns the name.
  std::string constant(const std::string& name, DType type, const Shape& shape,
                       const std::vector<double>& values);
  Node& node(const std::string& type, std::vector<std::string> inputs,
             std::string_view domain = "");
  std::string last_result() const { return graph_.nodes.back().output(); }

  // Adds a QuantizeLinear or a DequantizeLinear of `value`, with the parameters of tensor `name`.
  Node& convert(const std::string& type, const std::string& value, const std::string& name) {
    return node(type, {value, name + "_scale", name + "_zero_point"});
  }
  // ONNX has no fused activation, so a clamp is a node of its own. `type` is that of the last
  // result.
  void add_clamp(const Output& output, Form::Activation activation, DType type);

  static std::vector<std::string> triple(const std::string& name) {
    return {name, name + "_scale", name + "_zero_point"};
  }
  static void append(std::vector<std::string>& list, const std::vector<std::string>& more) {
    list.insert(list.end(), more.begin(), more.end());
  }

  Export file_;
  Graph graph_;
};

}  // namespace quantcheck::onnx_file
