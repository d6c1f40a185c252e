// Runs ONNX's own shape inference on one node.
#include <onnx/defs/schema.h>

#include <algorithm>
#include <deque>

#include "models/onnx/graph.h"
#include "oracle/validate.h"

namespace quantcheck::onnx_file {
namespace {

constexpr int64_t kOldestOpset = 10;
// This is the newest opset of libonnx 1.12. Later releases have the same rules for it.
constexpr int64_t kNewestOpset = 17;
constexpr size_t kLongestOperand = 1024;

// libonnx trusts its input. So it gets only sizes whose products fit int64, and only shapes that
// are complete enough for each rule to index them.
class NodeContext final : public onnx::InferenceContext {
 public:
  NodeContext(const Graph& graph, const Node& node, size_t data_inputs)
      : outputs_(node.outputs.size()) {
    for (const auto& [name, value] : node.integers)
      require<Unsupported>(value >= -kMaxAttribute && value <= kMaxAttribute, "too large");
    require<Unsupported>(proto.ParseFromString(serialize(node)), "damaged");
    for (const std::string& name : node.inputs) {
      const bool is_data = inputs_.size() < data_inputs;
      Input& input = inputs_.emplace_back();
      if (name.empty()) continue;
      describe(graph.value(name), input.type.emplace());
      if (is_data) continue;
      const Constant* constant = graph.constant(name);
      require<Unsupported>(constant != nullptr && element_size(constant->type) > 0 &&
                               constant->size() <= kLongestOperand,
                           "not constant");
      require<Unsupported>(input.data.emplace().ParseFromString(serialize(name, *constant)),
                           "damaged");
    }
  }

  const onnx::AttributeProto* getAttribute(const std::string& name) const override {
    const auto found = std::ranges::find(proto.attribute(), name, &onnx::AttributeProto::name);
    return found == proto.attribute().end() ? nullptr : &*found;
  }
  size_t getNumInputs() const override { return inputs_.size(); }
  const onnx::TypeProto* getInputType(size_t i) const override { return get(inputs_.at(i).type); }
  const onnx::TensorProto* getInputData(size_t i) const override { return get(inputs_.at(i).data); }
  size_t getNumOutputs() const override { return outputs_.size(); }
  onnx::TypeProto* getOutputType(size_t i) override { return &outputs_.at(i); }
  onnx::GraphInferencer* getGraphAttributeInferencer(const std::string&) override {
    return nullptr;
  }
  const onnx::SparseTensorProto* getInputSparseData(size_t) const override { return nullptr; }
  const onnx::TensorShapeProto* getSymbolicInput(size_t) const override { return nullptr; }

  std::vector<std::optional<Shape>> shapes() const {
    std::vector<std::optional<Shape>> all;
    for (const onnx::TypeProto& type : outputs_) {
      std::optional<Shape>& shape = all.emplace_back();
      if (!type.tensor_type().has_shape()) continue;
      shape.emplace();
      for (const auto& dim : type.tensor_type().shape().dim())
        shape->push_back(dim.has_dim_value() ? dim.dim_value() : kUnknown);
    }
    return all;
  }

  onnx::NodeProto proto;

 private:
  struct Input {
    std::optional<onnx::TypeProto> type;
    std::optional<onnx::TensorProto> data;
  };

  template <class T>
  static const T* get(const std::optional<T>& value) {
    return value ? &*value : nullptr;
  }

  static void describe(const Value& value, onnx::TypeProto& type) {
    if (!value.shape) throw Unsupported("no shape");
    // Every tensor is given as a float. No shape depends on the type, and libonnx would refuse a
    // type that is newer than it is.
    type.mutable_tensor_type()->set_elem_type(kFloat);
    auto& shape = *type.mutable_tensor_type()->mutable_shape();
    Shape factors;
    for (const int64_t extent : *value.shape) {
      auto& dim = *shape.add_dim();
      if (extent != kUnknown) dim.set_dim_value(extent);
      factors.push_back(std::max<int64_t>(extent, 1));
    }
    require<Unsupported>(element_count(factors) < int64_t{1} << 40, "too large");
  }

  std::deque<Input> inputs_;
  std::vector<onnx::TypeProto> outputs_;
};

}  // namespace

std::vector<std::optional<Shape>> standard_shapes(const Graph& graph, const Node& node,
                                                  size_t data_inputs) {
  const auto opset = static_cast<int>(std::clamp(graph.opset, kOldestOpset, kNewestOpset));
  const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(node.type, opset);
  if (schema == nullptr) throw Unsupported("no schema");
  NodeContext context(graph, node, data_inputs);
  try {
    // Verify() refuses the inputs and attributes of a newer opset, which the rule would overlook.
    schema->Verify(context.proto);
    schema->GetTypeAndShapeInferenceFunction()(context);
  } catch (const onnx::InferenceError& error) {
    throw Misfit(error.what());
  } catch (const std::exception& error) {
    throw Unsupported(error.what());
  }
  return context.shapes();
}

}  // namespace quantcheck::onnx_file
