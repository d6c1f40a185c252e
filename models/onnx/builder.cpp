#include "models/onnx/builder.h"

namespace quantcheck::onnx_file {

std::string GraphBuilder::constant(const std::string& name, DType type, const Shape& shape,
                                   const std::vector<double>& values) {
  graph_.constants[name] = {code_of(type), shape, bytes_of(type, values)};
  return name;
}

Node& GraphBuilder::node(const std::string& type, std::vector<std::string> inputs,
                         std::string_view domain) {
  const std::string name = fmt::format("{}_{}", type, graph_.nodes.size());
  return graph_.nodes.emplace_back(
      Node{type, std::move(inputs), {name + "_result"}, std::string(domain), name});
}

void GraphBuilder::add_clamp(const Output& output, Form::Activation activation, DType type) {
  using enum Form::Activation;
  if (is_float(type) && activation != none) {
    const std::string result = last_result();
    if (activation == relu) {
      node("Relu", {result});
    } else {
      node("Clip", {result, constant("output_min", type, {}, {activation == relu6 ? 0.0 : -1.0}),
                    constant("output_max", type, {}, {activation == relu6 ? 6.0 : 1.0})});
    }
    return;
  }
  if (!output.is_clamped()) return;
  const auto bound = [&](const std::string& name, std::optional<int32_t> stored) {
    if (!stored) return std::string();
    const double real = (1.0 * *stored - output.zero_point) * output.scale.value_or(1);
    return constant(name, type, {}, {is_float(type) ? real : *stored});
  };
  node("Clip", {last_result(), bound("output_min", output.min), bound("output_max", output.max)});
  file_.notes.emplace_back("a Clip follows the operator, for output.min and output.max");
}

}  // namespace quantcheck::onnx_file
