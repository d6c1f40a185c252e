// Holds an ONNX graph in plain structs. Only the decoder, the inliner of functions and ONNX's own
// shape inference need protobuf.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "models/reading.h"
#include "oracle/operator.h"

namespace quantcheck::onnx_file {

// These are TensorProto's codes of types. A file may hold any other code too.
inline constexpr int32_t kFloat = 1;
inline constexpr int32_t kUint8 = 2;
inline constexpr int32_t kInt8 = 3;
inline constexpr int32_t kInt16 = 5;
inline constexpr int32_t kInt32 = 6;
inline constexpr int32_t kInt64 = 7;
inline constexpr int32_t kBool = 9;
inline constexpr int32_t kFloat16 = 10;
inline constexpr int32_t kDouble = 11;
inline constexpr int32_t kBfloat16 = 16;
inline constexpr int32_t kUint4 = 21;
inline constexpr int32_t kInt4 = 22;
inline constexpr int32_t kUint2 = 25;
inline constexpr int32_t kInt2 = 26;

inline constexpr std::string_view kMicrosoft = "com.microsoft";
// These are in the order of Form::Padding.
inline constexpr std::string_view kAutoPads[] = {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"};

int32_t code_of(DType type);
std::optional<DType> dtype_of(int32_t code);
std::string type_name(int32_t code);
// Returns the bytes of an unpacked element, or 0 for a type that no layer needs.
size_t element_size(int32_t code);

struct Constant {
  int32_t type = 0;
  Shape shape;
  std::string bytes;  // The bytes fill the shape, unless the type's element_size() is 0.

  size_t size() const { return element_size(type) == 0 ? 0 : bytes.size() / element_size(type); }
  double operator[](size_t index) const;
};

struct Node {
  std::string type;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::string domain;
  std::string name;
  std::map<std::string, int64_t> integers;
  std::map<std::string, Shape> lists;
  std::map<std::string, float> floats;
  std::map<std::string, std::string> texts;
  std::optional<Constant> value;  // Only ConstantOfShape has this.
  // These are the nodes of the subgraphs, at any depth, without their attributes.
  std::vector<Node> nested;

  // Both return an empty name for an operand that is left out.
  const std::string& input(size_t index) const;
  const std::string& output() const;
  int64_t integer(const std::string& key, int64_t otherwise) const;
  float real(const std::string& key, float otherwise) const;
  const Shape& list(const std::string& key) const;
  std::string text(const std::string& key, const std::string& otherwise) const;
};

struct Value {
  int32_t type = 0;
  std::optional<Shape> shape;
  std::vector<std::string> symbols;  // These name the open extents.
};

// Names the constants that hold a tensor's parameters.
struct Annotation {
  std::string scale;
  std::string zero_point;
};

struct Graph {
  std::vector<Node> nodes;
  std::map<std::string, Constant> constants;
  std::map<std::string, Value> values;
  std::map<std::string, Annotation> annotations;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  // The calls of these functions are inlined, except in subgraphs.
  std::set<std::string> functions;
  int64_t opset = 13;
  size_t file_bytes = 0;

  const Constant* constant(const std::string& name) const;
  const Value& value(const std::string& name) const;
};

// Both throw Error. External data must lie inside the folder of `file`. If `file` is a link, as in
// a download cache, the data may also be a link into the folder that it points to.
Graph parse(std::string_view bytes, const std::filesystem::path& file);
Constant parse_tensor(std::string_view bytes);

// These return the bytes of a ModelProto, a NodeProto and a TensorProto. They need no protobuf.
std::string serialize(const Graph& graph);
std::string serialize(const Node& node);
std::string serialize(const std::string& name, const Constant& constant);
// Returns the bytes that, appended to any ONNX file, make these tensors further outputs.
std::string further_outputs(const std::vector<std::string>& names);

// Fills in `values` as far as it can. Each result that depends only on constants and shapes becomes
// a constant.
Sizes infer_shapes(Graph& graph, const Shapes& given);
// Returns the shape of each result by ONNX's own rule. The inputs from number `data_inputs` on must
// be constants. Throws Misfit, or Unsupported if the rule does not apply.
std::vector<std::optional<Shape>> standard_shapes(const Graph& graph, const Node& node,
                                                  size_t data_inputs);
// Computes a node's first result as a constant, if it can. The result's shape and type must be
// known.
std::optional<Constant> fold(const Graph& graph, const Node& node, Allowance& budget);

// Returns a conv's or a pool's attributes, with auto_pad and output_shape turned into pads.
std::vector<Axis> axes_of(const Node& node, const Shape& sizes, const Shape& kernel);

Form::Padding padding_of(const Node& node);
bool is_channels_last(const Node& node);

// kind_of() returns the standard float operator that the node stands for, or nothing for a domain
// other than ONNX's and ONNX Runtime's. operands_of() picks that operator's inputs from the node's.
std::string kind_of(const Node& node);
std::vector<std::string> operands_of(const Node& node);

QuantizedModel model_of(Graph graph, const Shapes& shapes = {});

}  // namespace quantcheck::onnx_file
