// Shapes and types for the operators that lie between a network's layers. libonnx's own inference
// knows neither newer opsets nor ONNX Runtime's operators, and trusts its input.
#include <algorithm>
#include <cmath>

#include "models/onnx/graph.h"
#include "models/reading.h"

namespace quantcheck::onnx_file {
namespace {

bool is_one_of(std::string_view kind, std::initializer_list<std::string_view> kinds) {
  return std::ranges::find(kinds, kind) != kinds.end();
}

int64_t product(const Shape& shape, size_t begin, size_t end) {
  const Shape part(shape.begin() + begin, shape.begin() + end);
  return std::ranges::count(part, kUnknown) > 0 ? kUnknown : element_count(part);
}

size_t position(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  require(axis >= -count && axis < count, "no such axis");
  return axis < 0 ? axis + count : axis;
}

// Every rule throws Error where it lacks what it needs.
class Rules {
 public:
  Rules(const Graph& graph, const Node& node) : graph_(graph), node_(node), kind_(kind_of(node)) {}

  int32_t type() const {
    const auto type_of = [&](size_t i) { return graph_.value(node_.input(i)).type; };
    if (kind_ == "QuantizeLinear" && !node_.input(2).empty()) return type_of(2);
    if (kind_ == "QuantizeLinear")
      return static_cast<int32_t>(node_.integer("output_dtype", kUint8));
    if (kind_ == "DynamicQuantizeLinear") return kUint8;
    if (kind_ == "DequantizeLinear") return kFloat;
    if (kind_ == "Cast") return static_cast<int32_t>(node_.integer("to", 0));
    if (kind_ == "Shape") return kInt64;
    if (node_.type.ends_with("Integer")) return kInt32;
    return type_of(node_.type == "QLinearConcat" ? 2 : 0);
  }

  Shape shape() const {
    if (kind_ == "Conv" || kind_ == "ConvTranspose" || kind_.ends_with("Pool")) return windowed();
    if (kind_ == "MatMul" || kind_ == "Gemm") return multiplied();
    if (is_one_of(kind_, {"Add", "Sub", "Mul", "Div", "Pow", "PRelu"})) return broadcast();
    if (kind_.starts_with("Reduce") || kind_ == "Squeeze") return reduced();
    if (kind_ == "Concat") return joined();
    if (kind_ == "Reshape") return reshaped();
    if (kind_ == "Resize" || kind_ == "Upsample") return resized();
    Shape x = input(0);
    if (kind_ == "Flatten") {
      const int64_t axis = node_.integer("axis", 1);
      const size_t split = axis == std::ssize(x) ? x.size() : position(axis, x.size());
      return {product(x, 0, split), product(x, split, x.size())};
    }
    if (kind_ == "Transpose") {
      Shape result(x.rbegin(), x.rend());
      const Shape& order = node_.list("perm");
      for (size_t i = 0; i < x.size() && order.size() == x.size(); ++i)
        result[i] = x[position(order[i], x.size())];
      return result;
    }
    if (kind_ == "Unsqueeze") {
      Shape axes = integers("axes", 1);
      for (int64_t& axis : axes) axis = position(axis, x.size() + axes.size());
      std::ranges::sort(axes);
      for (const int64_t axis : axes) x.insert(x.begin() + position(axis, x.size() + 1), 1);
    } else if (kind_ == "Pad") {
      const Shape pads = integers("pads", 1);
      require(pads.size() == 2 * x.size(), "pads for some axes");
      for (size_t i = 0; i < x.size(); ++i)
        x[i] += x[i] == kUnknown ? 0 : pads[i] + pads[x.size() + i];
    } else if (is_one_of(kind_, {"Slice", "Split", "DepthToSpace", "SpaceToDepth", "Tile"})) {
      x.assign(x.size(), kUnknown);
    } else {
      require(kind_.ends_with("Linear") || kind_.ends_with("Normalization") ||
                  is_one_of(kind_, {"Relu", "Clip", "LeakyRelu", "Sigmoid", "HardSigmoid",
                                    "HardSwish", "Tanh", "Gelu", "Erf", "Sqrt", "Exp", "Softmax",
                                    "Softplus", "Cast", "Identity", "Dropout", "LRN"}),
              "no rule");
    }
    return x;
  }

 private:
  const Shape& input(size_t index) const {
    const std::optional<Shape>& shape = graph_.value(node_.input(index)).shape;
    require(shape.has_value(), "no shape");
    return *shape;
  }

  // Quantized operators put a scale and a zero point after each operand.
  size_t second() const { return node_.type.starts_with('Q') ? 3 : 1; }

  // From an attribute in old opsets, and from an input in newer ones.
  Shape integers(const std::string& key, size_t index) const {
    const Constant* constant = graph_.constant(node_.input(index));
    require(constant != nullptr || node_.input(index).empty(), "not constant");
    const size_t count = constant != nullptr ? constant->size() : node_.list(key).size();
    require(count <= 2 * kMaxModelRank, "too long");
    Shape values;
    for (size_t i = 0; i < count; ++i) {
      const double value = constant != nullptr ? (*constant)[i] : node_.list(key)[i];
      require(std::abs(value) <= INT32_MAX, "too large");
      values.push_back(static_cast<int64_t>(value));
    }
    return values;
  }

  Shape windowed() const {
    Shape x = input(0);
    require(x.size() >= 3, "no spatial axis");
    const bool channels_last = node_.integer("channels_last", 0) != 0;
    if (channels_last) std::rotate(x.begin() + 1, x.end() - 1, x.end());
    Shape sizes(x.begin() + 2, x.end());
    std::ranges::replace(sizes, kUnknown, 1);
    Shape kernel = kind_.starts_with("Global") ? sizes : node_.list("kernel_shape");
    if (kind_.starts_with("Conv")) {
      const Shape& w = input(second());
      const int64_t groups = node_.integer("group", 1);
      require(w.size() == x.size(), "another rank");
      kernel.assign(w.begin() + 2, w.end());
      x[1] = kind_ == "Conv" ? w[0] : element_count({w[1], groups});
    }
    Geometry geometry{.op = kind_ == "ConvTranspose" ? Op::conv_transpose : Op::conv};
    size_t i = 2;
    for (const Axis& axis : axes_of(node_, sizes, kernel)) {
      geometry.axes[0] = axis;
      if (node_.integer("ceil_mode", 0) != 0) {
        // The last window must start inside the input or its first pad.
        geometry.axes[0].pad_end = std::min(axis.pad_end + axis.stride, axis.kernel_span()) - 1;
      }
      if (x[i] != kUnknown || kind_.starts_with("Global")) x[i] = geometry.output_size(0);
      ++i;
    }
    if (channels_last) std::rotate(x.begin() + 1, x.begin() + 2, x.end());
    return x;
  }

  Shape multiplied() const {
    Shape a = input(0);
    const Shape& b = input(second());
    require(!a.empty() && b.size() >= 2 && b.size() <= std::max<size_t>(a.size(), 2), "broadcast");
    if (node_.integer("transA", 0) != 0) std::ranges::reverse(a);
    a.back() = node_.integer("transB", 0) != 0 ? b.front() : b.back();
    return a;
  }

  Shape broadcast() const {
    Shape a = input(0);
    Shape b = input(second());
    if (a.size() < b.size()) std::swap(a, b);
    for (size_t i = 0; i < b.size(); ++i) {
      int64_t& extent = a[a.size() - b.size() + i];
      if (extent == 1 || b[i] > 1) extent = b[i];
    }
    return a;
  }

  Shape reduced() const {
    const Shape& x = input(0);
    Shape axes = integers("axes", 1);
    for (int64_t& axis : axes) axis = position(axis, x.size());
    Shape result;
    for (int64_t i = 0; i < std::ssize(x); ++i) {
      const bool goes =
          axes.empty() ? kind_ != "Squeeze" || x[i] == 1 : std::ranges::count(axes, i) > 0;
      if (!goes || (kind_ != "Squeeze" && node_.integer("keepdims", 1) != 0))
        result.push_back(goes ? 1 : x[i]);
    }
    return result;
  }

  Shape joined() const {
    const bool quantized = node_.type != kind_;
    Shape result = input(quantized ? 2 : 0);
    const size_t axis = position(node_.integer("axis", 0), result.size());
    for (size_t i = quantized ? 5 : 1; i < node_.inputs.size(); i += quantized ? 3 : 1) {
      require(input(i).size() == result.size(), "another rank");
      const bool known = result[axis] != kUnknown && input(i)[axis] != kUnknown;
      result[axis] = known ? result[axis] + input(i)[axis] : kUnknown;
    }
    return result;
  }

  Shape reshaped() const {
    if (graph_.constant(node_.input(1)) == nullptr) {
      const int64_t rank = product(input(1), 0, input(1).size());
      require(rank >= 0 && rank <= static_cast<int64_t>(kMaxModelRank), "no rank");
      return Shape(rank, kUnknown);
    }
    const Shape& x = input(0);
    Shape result = integers("shape", 1);
    for (size_t i = 0; i < std::min(result.size(), x.size()); ++i) {
      if (result[i] == 0) result[i] = x[i];
    }
    const auto open = std::ranges::find(result, kUnknown);
    if (open == result.end()) return result;
    *open = 1;
    const int64_t rest = product(result, 0, result.size());
    const int64_t all = product(x, 0, x.size());
    *open = rest > 0 && all >= 0 ? all / rest : kUnknown;
    return result;
  }

  Shape resized() const {
    Shape x = input(0);
    if (graph_.constant(node_.input(3)) != nullptr && integers("", 3).size() == x.size())
      return integers("", 3);
    const Constant* scales = graph_.constant(node_.input(node_.inputs.size() > 2 ? 2 : 1));
    for (size_t i = 0; i < x.size(); ++i) {
      const bool known = scales != nullptr && scales->size() == x.size() && x[i] != kUnknown;
      const double extent = known ? std::floor(static_cast<double>(x[i]) * (*scales)[i]) : kUnknown;
      x[i] = extent >= 0 && extent <= INT32_MAX ? static_cast<int64_t>(extent) : kUnknown;
    }
    return x;
  }

  const Graph& graph_;
  const Node& node_;
  std::string kind_;
};

// What is inferred wins, since what a file states may date from before its input was changed.
void merge(Value& value, int32_t type, std::optional<Shape> shape) {
  if (value.type == 0) value.type = type;
  if (!shape || shape->size() > kMaxModelRank) return;
  for (size_t i = 0; i < shape->size(); ++i) {
    if ((*shape)[i] >= 0 && (*shape)[i] <= INT32_MAX) continue;
    (*shape)[i] =
        value.shape && value.shape->size() == shape->size() ? (*value.shape)[i] : kUnknown;
  }
  value.shape = std::move(shape);
}

}  // namespace

void infer_shapes(Graph& graph) {
  for (const std::string& name : graph.inputs) {
    std::optional<Shape>& shape = graph.values[name].shape;
    if (shape && shape->size() > 1 && shape->front() == kUnknown) shape->front() = 1;
  }
  for (const auto& [name, constant] : graph.constants)
    graph.values[name] = {constant.type, constant.shape};
  for (const Node& node : graph.nodes) {
    std::optional<Constant> folded = fold_extents(graph, node);
    if (folded && graph.constant(node.output()) == nullptr) {
      graph.values[node.output()] = {folded->type, folded->shape};
      graph.constants[node.output()] = std::move(*folded);
    }
    const Rules rules(graph, node);
    std::optional<Shape> shape;
    try {
      shape = rules.shape();
    } catch (const Error&) {
      shape.reset();
    }
    const int32_t type = rules.type();
    for (const std::string& name : node.outputs) {
      const bool is_data = &name == &node.output() || node.type == "Split";
      if (is_data && !name.empty() && graph.constant(name) == nullptr)
        merge(graph.values[name], type, shape);
    }
  }
}

}  // namespace quantcheck::onnx_file
