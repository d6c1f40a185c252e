// An ONNX graph in plain structs, so that only codec.cpp needs protobuf.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "models/model.h"
#include "oracle/geometry.h"

namespace quantcheck::onnx_file {

// TensorProto's codes. A file may hold any other.
inline constexpr int32_t kFloat = 1;
inline constexpr int32_t kUint8 = 2;
inline constexpr int32_t kInt8 = 3;
inline constexpr int32_t kInt32 = 6;
inline constexpr int32_t kInt64 = 7;
inline constexpr int32_t kFloat16 = 10;

inline constexpr int64_t kUnknown = -1;  // An extent.
inline constexpr std::string_view kMicrosoft = "com.microsoft";

int32_t code_of(DType type);
std::string type_name(int32_t code);
size_t element_size(int32_t code);  // 0 for a type that no layer needs.

struct Constant {
  int32_t type = 0;
  Shape shape;
  std::string bytes;  // As many as the shape needs, if the type has an element size.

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
  bool has_subgraph = false;

  // Empty for one that is left out.
  const std::string& input(size_t index) const;
  const std::string& output() const;
  int64_t integer(const std::string& key, int64_t otherwise) const;
  const Shape& list(const std::string& key) const;
};

struct Value {
  int32_t type = 0;
  std::optional<Shape> shape;
};

// The names of the constants that hold a tensor's parameters.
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
  int64_t opset = 13;
  size_t file_bytes = 0;

  const Constant* constant(const std::string& name) const;
  const Value& value(const std::string& name) const;
};

// Both throw Error. `folder` is as for parse_model().
Graph parse(std::string_view bytes, const std::filesystem::path& folder);
Constant parse_tensor(std::string_view bytes);
std::string serialize(const Graph& graph);

// Fills in `values` as far as it can. A symbolic batch becomes 1.
void infer_shapes(Graph& graph);
// A node's result, if it only rearranges extents that are known.
std::optional<Constant> fold_extents(const Graph& graph, const Node& node);

// A conv's or a pool's attributes, with auto_pad and output_shape turned into pads.
std::vector<Axis> axes_of(const Node& node, const Shape& sizes, const Shape& kernel);

// The float operator that a quantized one stands for.
std::string kind_of(const Node& node);

QuantizedModel model_of(Graph graph);

}  // namespace quantcheck::onnx_file
