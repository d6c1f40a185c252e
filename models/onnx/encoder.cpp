// Turns a Graph into the bytes of an ONNX file.
//
// The ONNX Runtime plugin links this code, and that library may bring a protobuf of another version
// than ours. So the wire format is written here without protobuf. A message is its fields one after
// another, and each field starts with its number in onnx.proto.
#include "models/onnx/graph.h"

namespace quantcheck::onnx_file {
namespace {

std::string varint(uint64_t value) {
  std::string bytes;
  for (; value > 127; value >>= 7) bytes += static_cast<char>(value | 128);
  return bytes + static_cast<char>(value);
}

std::string field(uint64_t number, int64_t value) { return varint(number << 3) + varint(value); }

// The content is text, raw data or a nested message.
std::string field(uint64_t number, std::string_view content) {
  return (varint(number << 3 | 2) + varint(content.size())).append(content);
}

template <class List>
std::string repeated(uint64_t number, const List& values) {
  std::string bytes;
  for (const auto& value : values) bytes += field(number, value);
  return bytes;
}

// Returns a ValueInfoProto. An open extent has no value, and has a name if it has a symbol.
std::string value_info(const std::string& name, const Value& value) {
  std::string shape;
  for (size_t i = 0; value.shape && i < value.shape->size(); ++i) {
    const std::string symbol = i < value.symbols.size() ? field(2, value.symbols[i]) : "";
    shape += field(1, (*value.shape)[i] == kUnknown ? symbol : field(1, (*value.shape)[i]));
  }
  const std::string tensor_type = field(1, value.type) + (value.shape ? field(2, shape) : "");
  return field(1, name) + field(2, field(1, tensor_type));
}

// Returns the first IR version that has the opset.
int64_t ir_version_of(int64_t opset) {
  constexpr int64_t kFirstOpsets[] = {15, 19, 21, 23, 24, 25};  // IR versions 8 to 13 begin here.
  return 7 + (std::ranges::upper_bound(kFirstOpsets, opset) - kFirstOpsets);
}

}  // namespace

std::string serialize(const Node& node) {
  std::string bytes = repeated(1, node.inputs) + repeated(2, node.outputs) + field(3, node.name) +
                      field(4, node.type);
  enum Type : uint8_t { kOneFloat = 1, kOneInteger, kText, kIntegers = 7 };
  const auto add_attribute = [&](const std::string& name, Type type, const std::string& value) {
    bytes += field(5, field(1, name) + value + field(20, type));
  };
  for (const auto& [name, value] : node.integers) add_attribute(name, kOneInteger, field(3, value));
  for (const auto& [name, value] : node.floats)
    add_attribute(name, kOneFloat, varint(2 << 3 | 5) + bytes_of(DType::f32, {value}));
  for (const auto& [name, value] : node.texts) add_attribute(name, kText, field(4, value));
  for (const auto& [name, list] : node.lists) add_attribute(name, kIntegers, repeated(8, list));
  return node.domain.empty() ? bytes : bytes + field(7, node.domain);
}

std::string serialize(const std::string& name, const Constant& constant) {
  return repeated(1, constant.shape) + field(2, constant.type) + field(8, name) +
         field(9, pack_codes(dtype_of(constant.type).value_or(DType::u8), constant.bytes));
}

// Protobuf merges a message that occurs twice, and the runtime infers each output's type.
std::string further_outputs(const std::vector<std::string>& names) {
  std::string body;
  for (const std::string& name : names) body += field(12, field(1, name));
  return field(7, body);
}

std::string serialize(const Graph& graph) {
  std::string body;
  for (const Node& node : graph.nodes) body += field(1, serialize(node));
  body += field(2, "case");
  for (const auto& [name, constant] : graph.constants) body += field(5, serialize(name, constant));
  for (const std::string& name : graph.inputs)
    body += field(11, value_info(name, graph.value(name)));
  for (const std::string& name : graph.outputs)
    body += field(12, value_info(name, graph.value(name)));
  for (const auto& [name, names] : graph.annotations) {
    body += field(14, field(1, name) + field(2, field(1, "SCALE_TENSOR") + field(2, names.scale)) +
                          field(2, field(1, "ZERO_POINT_TENSOR") + field(2, names.zero_point)));
  }
  std::string opsets = field(8, field(2, graph.opset));
  if (std::ranges::count(graph.nodes, kMicrosoft, &Node::domain) > 0)
    opsets += field(8, field(1, kMicrosoft) + field(2, 1));
  return field(1, ir_version_of(graph.opset)) + field(2, "quantcheck") + field(7, body) + opsets;
}

}  // namespace quantcheck::onnx_file
