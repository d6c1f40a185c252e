// Parses an ONNX file with protobuf, and turns its messages into a Graph.
#include <algorithm>
#include <charconv>
#include <fstream>
#include <set>

#include "models/onnx/functions.h"

namespace quantcheck::onnx_file {
namespace {

namespace fs = std::filesystem;
using onnx::AttributeProto;
using onnx::TensorProto;

constexpr size_t kMaxExternalBytes = size_t{1} << 31;

class TensorReader {
 public:
  explicit TensorReader(fs::path file) : file_(std::move(file)) {}

  size_t external_bytes() const { return external_bytes_; }

  Constant read(const TensorProto& tensor) {
    const std::string name = safe_text(tensor.name());
    require(tensor.dims_size() <= static_cast<int>(kMaxModelRank), "tensor {} has {} dimensions",
            name, tensor.dims_size());
    Constant constant{tensor.data_type(), {tensor.dims().begin(), tensor.dims().end()}, {}};
    require(
        std::ranges::all_of(constant.shape, [](int64_t n) { return n >= 0 && n <= INT32_MAX; }) &&
            element_count(constant.shape) < int64_t{1} << 40,
        "tensor {} has the shape {}", name, to_string(constant.shape));
    const size_t width = element_size(constant.type);
    const size_t count = element_count(constant.shape);
    const DType type = dtype_of(constant.type).value_or(DType::u8);
    const bool is_packed = bits_of(type) < 8;
    const size_t size = is_packed ? packed_size(type, count) : count * width;
    if (size == 0) return constant;
    if (tensor.data_location() == TensorProto::EXTERNAL) {
      constant.bytes = read_external(tensor, name, size);
    } else if (tensor.has_raw_data()) {
      constant.bytes = tensor.raw_data();
    } else if (constant.type == kFloat) {
      constant.bytes = bytes_as<float>(tensor.float_data());
    } else if (constant.type == kInt64) {
      constant.bytes = bytes_as<int64_t>(tensor.int64_data());
    } else if (constant.type == kDouble) {
      constant.bytes = bytes_as<double>(tensor.double_data());
    } else if (width == 4) {
      constant.bytes = bytes_as<int32_t>(tensor.int32_data());
    } else {
      constant.bytes = width == 2 ? bytes_as<uint16_t>(tensor.int32_data())
                                  : bytes_as<uint8_t>(tensor.int32_data());
    }
    require(constant.bytes.size() == size, "tensor {} has {} bytes, and its shape {} needs {}",
            name, constant.bytes.size(), to_string(constant.shape), size);
    if (is_packed) constant.bytes = unpack_codes(type, constant.bytes, count);
    return constant;
  }

 private:
  fs::path confined(const std::string& location, const std::string& name) const {
    const std::string shown = safe_text(location);
    require(!file_.empty(), "tensor {} is external data, and the model has no folder", name);
    std::error_code code;
    const fs::path root = fs::canonical(fs::absolute(file_).parent_path(), code);
    const auto is_inside = [&](const fs::path& path) {
      const fs::path relative = path.lexically_relative(root);
      return !relative.empty() && *relative.begin() != "..";
    };
    // The path's text is checked first, so that no file outside the folder is even looked at. Then
    // the path is checked again after following links.
    fs::path path = (root / location).lexically_normal();
    bool inside = shown == location && is_inside(path);
    if (inside) path = fs::canonical(path, code);
    require(!code, "tensor {}: cannot read its external data {}: {}", name, shown, code.message());
    // A download cache keeps each file in one folder of blobs, and links to it by its real name.
    inside = inside &&
             (is_inside(path) || path.parent_path() == fs::canonical(file_, code).parent_path());
    require(inside, "tensor {}: its external data {} is outside the model's folder", name, shown);
    require(fs::is_regular_file(path, code), "tensor {}: its external data {} is not a file", name,
            shown);
    return path;
  }

  std::string read_external(const TensorProto& tensor, const std::string& name, size_t size) {
    std::map<std::string, std::string> keys;
    for (const auto& entry : tensor.external_data()) keys[entry.key()] = entry.value();
    const auto number = [&](const std::string& key, uint64_t value) {
      const std::string& text = keys[key];
      const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
      require(text.empty() || (error == std::errc() && end == text.data() + text.size()),
              "tensor {}: its external {} is '{}'", name, key, safe_text(text));
      return value;
    };
    const fs::path path = confined(keys["location"], name);
    const uint64_t offset = number("offset", 0);
    require(number("length", size) == size,
            "tensor {}: its external length is not the {} bytes of its shape", name, size);
    std::error_code code;
    const uint64_t available = fs::file_size(path, code);
    require(!code && offset <= available && size <= available - offset,
            "tensor {}: its external data {} is truncated", name, keys["location"]);
    external_bytes_ += size;
    require(external_bytes_ <= kMaxExternalBytes,
            "the external data is larger than the limit of 2 GiB");
    std::string bytes(size, '\0');
    std::ifstream file(path, std::ios::binary);
    file.seekg(static_cast<std::streamoff>(offset)).read(bytes.data(), std::ssize(bytes));
    require(file.good(), "tensor {}: cannot read its external data {}", name, keys["location"]);
    return bytes;
  }

  fs::path file_;
  size_t external_bytes_ = 0;
};

Value read_value(const onnx::ValueInfoProto& info) {
  const auto& tensor = info.type().tensor_type();
  Value value{tensor.elem_type(), {}};
  if (!tensor.has_shape() || tensor.shape().dim_size() > static_cast<int>(kMaxModelRank))
    return value;
  value.shape.emplace();
  for (const auto& dim : tensor.shape().dim()) {
    const bool known = dim.has_dim_value() && dim.dim_value() >= 0 && dim.dim_value() <= INT32_MAX;
    value.shape->push_back(known ? dim.dim_value() : kUnknown);
    value.symbols.push_back(dim.dim_param());
  }
  return value;
}

Node read_names(const onnx::NodeProto& stored) {
  return {stored.op_type(),
          {stored.input().begin(), stored.input().end()},
          {stored.output().begin(), stored.output().end()},
          stored.domain(),
          stored.name()};
}

// The recursion is safe, because protobuf limits the depth of a message.
void read_nested(const onnx::NodeProto& stored, std::vector<Node>& nested) {
  for (const AttributeProto& a : stored.attribute()) {
    for (const onnx::NodeProto& inner : a.g().node()) {
      nested.push_back(read_names(inner));
      read_nested(inner, nested);
    }
  }
}

Node read_node(const onnx::NodeProto& stored, TensorReader& tensors) {
  Node node = read_names(stored);
  read_nested(stored, node.nested);
  for (const AttributeProto& a : stored.attribute()) {
    if (a.has_i() || a.type() == AttributeProto::INT) node.integers[a.name()] = a.i();
    if (a.has_f() || a.type() == AttributeProto::FLOAT) node.floats[a.name()] = a.f();
    if (a.has_s()) node.texts[a.name()] = a.s();
    if (a.ints_size() > 0) node.lists[a.name()] = {a.ints().begin(), a.ints().end()};
    if (a.has_t() && a.name() == "value") node.value = tensors.read(a.t());
  }
  return node;
}

Constant read_constant_node(const AttributeProto& a, TensorReader& tensors) {
  if (a.has_t()) return tensors.read(a.t());
  if (a.has_f()) return {kFloat, {}, bytes_as<float>(std::array{a.f()})};
  if (a.has_i()) return {kInt64, {}, bytes_as<int64_t>(std::array{a.i()})};
  if (a.floats_size() > 0) return {kFloat, {a.floats_size()}, bytes_as<float>(a.floats())};
  if (a.ints_size() > 0) return {kInt64, {a.ints_size()}, bytes_as<int64_t>(a.ints())};
  return {};
}

bool parse_message(std::string_view bytes, google::protobuf::MessageLite& message) {
#if GOOGLE_PROTOBUF_VERSION < 4000000  // Later versions log through Abseil.
  const google::protobuf::LogSilencer silence;
#endif
  return bytes.size() <= INT32_MAX &&
         message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
}

}  // namespace

Constant parse_tensor(std::string_view bytes) {
  TensorProto tensor;
  require(parse_message(bytes, tensor), "not an ONNX tensor");
  return TensorReader({}).read(tensor);
}

Graph parse(std::string_view bytes, const fs::path& file) {
  onnx::ModelProto model;
  const bool parsed = parse_message(bytes, model);
  constexpr char kIrVersionTag = 8;
  require(parsed || !bytes.starts_with(kIrVersionTag),
          "the ONNX model is truncated or damaged: protobuf cannot parse it");
  require(parsed && model.has_ir_version(), "not an ONNX or TFLite model");
  require(model.has_graph() && model.opset_import_size() > 0,
          "the ONNX model is truncated: it has no {}", model.has_graph() ? "opset" : "graph");
  inline_functions(model, bytes.size());
  const onnx::GraphProto& stored = model.graph();
  require(stored.node_size() <= static_cast<int>(kMaxOperators),
          "the model has more than {} operators", kMaxOperators);

  Graph graph;
  std::set<std::string> domains{"", "ai.onnx"};
  for (const auto& opset : model.opset_import()) {
    domains.insert(opset.domain());
    if (opset.domain().empty() || opset.domain() == "ai.onnx") graph.opset = opset.version();
  }
  for (const onnx::FunctionProto& function : model.functions()) {
    graph.functions.insert(function.name());
    for (const auto& opset : function.opset_import()) domains.insert(opset.domain());
  }
  TensorReader tensors(file);
  for (const TensorProto& tensor : stored.initializer())
    graph.constants[tensor.name()] = tensors.read(tensor);
  for (const onnx::NodeProto& node : stored.node()) {
    require(domains.contains(node.domain()),
            "the ONNX model is truncated or damaged: it has no opset for {}",
            safe_text(node.domain()));
    if (node.op_type() == "Constant" && node.output_size() == 1 && node.attribute_size() == 1) {
      graph.constants[node.output(0)] = read_constant_node(node.attribute(0), tensors);
    } else {
      graph.nodes.push_back(read_node(node, tensors));
    }
  }
  for (const auto* list : {&stored.value_info(), &stored.output(), &stored.input()}) {
    for (const onnx::ValueInfoProto& info : *list) graph.values[info.name()] = read_value(info);
  }
  for (const auto& info : stored.input()) graph.inputs.push_back(info.name());
  for (const auto& info : stored.output()) graph.outputs.push_back(info.name());
  for (const auto& annotation : stored.quantization_annotation()) {
    Annotation& names = graph.annotations[annotation.tensor_name()];
    for (const auto& entry : annotation.quant_parameter_tensor_names()) {
      if (entry.key() == "SCALE_TENSOR") names.scale = entry.value();
      if (entry.key() == "ZERO_POINT_TENSOR") names.zero_point = entry.value();
    }
  }
  graph.file_bytes = bytes.size() + tensors.external_bytes();
  return graph;
}

}  // namespace quantcheck::onnx_file
