// Infers each tensor's shape and type.
//
// An operator has a rule only if this file names it. The rule is ONNX's own where a standard
// operator has the same shapes. It is ours where libonnx lacks the channels-last form or a newer
// one. After an operator without a rule, a tensor has the shape that the file states, or else an
// unknown one.
#include <algorithm>
#include <cmath>

#include "models/onnx/graph.h"

namespace quantcheck::onnx_file {
namespace {

using Results = std::vector<std::optional<Shape>>;

constexpr std::string_view kElementwise[] = {"Abs",
                                             "BatchNormalization",
                                             "BiasGelu",
                                             "Ceil",
                                             "Celu",
                                             "Clip",
                                             "Cos",
                                             "CumSum",
                                             "Dropout",
                                             "Elu",
                                             "Erf",
                                             "Exp",
                                             "FastGelu",
                                             "Floor",
                                             "Gelu",
                                             "GroupNormalization",
                                             "HardSigmoid",
                                             "HardSwish",
                                             "Identity",
                                             "InstanceNormalization",
                                             "LRN",
                                             "LayerNormalization",
                                             "LeakyRelu",
                                             "Log",
                                             "LogSoftmax",
                                             "LpNormalization",
                                             "Mish",
                                             "Neg",
                                             "Not",
                                             "PRelu",
                                             "QuickGelu",
                                             "RMSNormalization",
                                             "Reciprocal",
                                             "Relu",
                                             "Round",
                                             "ScatterElements",
                                             "ScatterND",
                                             "Selu",
                                             "Sigmoid",
                                             "Sign",
                                             "SimplifiedLayerNormalization",
                                             "Sin",
                                             "SkipLayerNormalization",
                                             "SkipSimplifiedLayerNormalization",
                                             "Softmax",
                                             "Softplus",
                                             "Softsign",
                                             "Sqrt",
                                             "Tanh",
                                             "ThresholdedRelu",
                                             "Trilu"};
constexpr std::string_view kConversions[] = {"Cast", "CastLike", "DequantizeLinear",
                                             "DynamicQuantizeLinear", "QuantizeLinear"};
constexpr std::string_view kWindowed[] = {
    "AveragePool",   "Conv",   "ConvTranspose", "GlobalAveragePool",
    "GlobalMaxPool", "LpPool", "MaxPool"};
constexpr std::string_view kComparisons[] = {"And",  "Equal",       "Greater", "GreaterOrEqual",
                                             "Less", "LessOrEqual", "Or",      "Xor"};
constexpr std::string_view kIndices[] = {"ArgMax", "ArgMin", "Shape", "Size"};
// ONNX's rule for these operators needs only the shapes of their inputs.
constexpr std::string_view kOfShapes[] = {
    "Add",  "Concat", "DepthToSpace", "Div",  "Flatten", "GRU",       "Gather",
    "LSTM", "MatMul", "Max",          "Mean", "Min",     "Mod",       "Mul",
    "Pow",  "RNN",    "SpaceToDepth", "Sub",  "Sum",     "Transpose", "Where"};
// ONNX's rule for these operators also needs the values of all inputs but the first.
constexpr std::string_view kOfValues[] = {"Expand",    "Pad",        "ReduceL1",  "ReduceL2",
                                          "ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd",
                                          "ReduceSum", "Reshape",    "Slice",     "Split",
                                          "Squeeze",   "Tile",       "Unsqueeze"};

// Each rule throws Unsupported if it lacks a shape or a value, and Misfit if the shapes clash.
class Rules {
 public:
  Rules(const Graph& graph, const Node& node)
      : graph_(graph), node_(node), kind_(kind_of(node)), operands_(operands_of(node)) {}

  // Returns the type of the first result, or 0 if it is unknown.
  int32_t type() const {
    const auto type_of = [&](const std::string& name) { return graph_.value(name).type; };
    const auto named = [&](const std::string& key, int32_t otherwise) {
      const auto code = static_cast<int32_t>(node_.integer(key, 0));
      return code != 0 ? code : otherwise;
    };
    if (kind_ == "QuantizeLinear")
      return node_.input(2).empty() ? named("output_dtype", kUint8) : type_of(node_.input(2));
    if (kind_ == "DequantizeLinear") return named("output_dtype", type_of(node_.input(1)));
    if (kind_ == "DynamicQuantizeLinear") return kUint8;
    if (kind_ == "Cast") return named("to", 0);
    if (kind_ == "CastLike" || kind_ == "Where") return type_of(operand(1));
    if (kind_ == "ConstantOfShape") return node_.value ? node_.value->type : kFloat;
    if (is_in(kComparisons, kind_)) return kBool;
    if (is_in(kIndices, kind_)) return kInt64;
    if (kind_.empty()) return 0;
    if (node_.type == "ConvInteger" || node_.type == "MatMulInteger") return kInt32;
    if (node_.type == "MatMulIntegerToFloat") return type_of(node_.input(2));
    if (node_.type == "QGemm") return node_.input(7).empty() ? kFloat : type_of(node_.input(8));
    if (node_.type == "QLinearConv" || node_.type == "QLinearMatMul")
      return type_of(node_.input(7));
    const bool keeps_type = is_in(kElementwise, kind_) || is_in(kWindowed, kind_) ||
                            is_in(kOfShapes, kind_) || is_in(kOfValues, kind_) || kind_ == "Gemm" ||
                            kind_ == "Range" || is_resize();
    return keeps_type ? type_of(operand(0)) : 0;
  }

  Results shapes() const {
    if (kind_ == "DynamicQuantizeLinear") return {graph_.value(operand(0)).shape, Shape(), Shape()};
    if (is_in(kElementwise, kind_) || is_in(kConversions, kind_)) return {input(0)};
    if (is_in(kWindowed, kind_)) return {windowed()};
    if (kind_ == "Gemm") return {gemm()};
    if (is_resize()) return {resized()};
    if (node_.type == "MatMulNBits") {
      Shape x = input(0);
      require<Misfit>(!x.empty(), "a scalar");
      x.back() = node_.integer("N", kUnknown);
      return {x};
    }
    if (is_in(kOfValues, kind_)) return of_values();
    if (kind_ == "ConstantOfShape" || kind_ == "Range") return standard_shapes(graph_, plain(), 0);
    require<Unsupported>(
        is_in(kOfShapes, kind_) || is_in(kComparisons, kind_) || is_in(kIndices, kind_), "no rule");
    return standard_shapes(graph_, plain(), operands_.size());
  }

 private:
  bool is_resize() const { return kind_ == "Resize" || kind_ == "Upsample"; }

  std::string operand(size_t index) const {
    return index < operands_.size() ? operands_[index] : "";
  }

  const Shape& input(size_t index) const {
    const std::optional<Shape>& shape = graph_.value(operand(index)).shape;
    if (!shape) throw Unsupported("no shape");
    return *shape;
  }

  Node plain() const {
    Node node = node_;
    node.type = kind_;
    node.domain.clear();
    node.inputs = operands_;
    return node;
  }

  // Opset 18 moved a reduction's axes to an input, as ReduceSum already had them. It also gave
  // Split an attribute that only repeats the number of outputs.
  Results of_values() const {
    Node node = plain();
    node.integers.erase("num_outputs");
    if (kind_.starts_with("Reduce") && graph_.opset >= 18) node.type = "ReduceSum";
    require<Unsupported>(node.integer("noop_with_empty_axes", 0) == 0, "no rule");
    if (kind_ == "Squeeze" && operand(1).empty() && node.list("axes").empty()) {
      require<Unsupported>(is_known(input(0)), "no shape");
      Shape x = input(0);
      std::erase(x, 1);
      return {x};
    }
    Results results = standard_shapes(graph_, node, 1);
    if (kind_ == "Reshape" && is_known(results[0]) && is_known(input(0))) {
      require<Misfit>(element_count(results[0].value_or(Shape())) == element_count(input(0)),
                      "another count");
    }
    return results;
  }

  Shape windowed() const {
    Shape x = input(0);
    require<Misfit>(x.size() >= 3, "no spatial axis");
    if (is_channels_last(node_)) std::rotate(x.begin() + 1, x.end() - 1, x.end());
    const bool is_global = kind_.starts_with("Global");
    Shape sizes(x.begin() + 2, x.end());
    std::ranges::replace(sizes, kUnknown, 1);
    Shape kernel = is_global ? sizes : node_.list("kernel_shape");
    if (kind_.starts_with("Conv")) {
      const Shape& w = input(1);
      const int64_t groups = node_.integer("group", 1);
      require<Unsupported>(is_known(w), "no shape");
      require<Misfit>(w.size() == x.size(), "another rank");
      const int64_t grouped = element_count({w[1], groups});
      require<Misfit>(x[1] == kUnknown || x[1] == (kind_ == "Conv" ? grouped : w[0]), "channels");
      kernel.assign(w.begin() + 2, w.end());
      x[1] = kind_ == "Conv" ? w[0] : grouped;
    }
    Geometry geometry{.op = kind_ == "ConvTranspose" ? Op::conv_transpose : Op::conv};
    size_t i = 2;
    for (const Axis& axis : axes_of(node_, sizes, kernel)) {
      geometry.axes[0] = axis;
      if (node_.integer("ceil_mode", 0) != 0) {
        // The last window must start inside the input or its first pad.
        geometry.axes[0].pad_end = std::min(axis.pad_end + axis.stride, axis.kernel_span()) - 1;
      }
      if (x[i] != kUnknown || is_global) {
        x[i] = geometry.output_size(0);
        require<Misfit>(x[i] >= 1, "no output");
      }
      ++i;
    }
    if (is_channels_last(node_)) std::rotate(x.begin() + 1, x.begin() + 2, x.end());
    return x;
  }

  Shape gemm() const {
    Shape a = graph_.value(operand(0)).shape.value_or(Shape(2, kUnknown));
    Shape b = input(1);
    require<Misfit>(a.size() == 2 && b.size() == 2, "not matrices");
    if (node_.integer("transA", 0) != 0) std::ranges::reverse(a);
    if (node_.integer("transB", 0) != 0) std::ranges::reverse(b);
    require<Misfit>(a[1] == b[0] || a[1] == kUnknown || b[0] == kUnknown, "another depth");
    return {a[0], b[1]};
  }

  Shape resized() const {
    Shape x = input(0);
    const bool has_sizes = graph_.constant(operand(3)) != nullptr
                               ? graph_.constant(operand(3))->size() > 0
                               : !operand(3).empty();
    const Constant* given =
        graph_.constant(operand(has_sizes ? 3 : (operands_.size() > 2 ? 2 : 1)));
    Shape axes = node_.list("axes");
    for (int64_t i = 0; i < std::ssize(x) && node_.list("axes").empty(); ++i) axes.push_back(i);
    require<Unsupported>(
        given != nullptr && given->size() == axes.size() &&
            node_.text("keep_aspect_ratio_policy", "stretch") == "stretch" &&
            node_.text("coordinate_transformation_mode", "") != "tf_crop_and_resize",
        "no rule");
    for (size_t i = 0; i < axes.size(); ++i) {
      int64_t& extent = x[axis_in(axes[i], x.size())];
      if (extent == kUnknown && !has_sizes) continue;
      // Runtimes multiply in float32, where 10 x 0.7 is 7.
      const double size =
          has_sizes ? (*given)[i] : static_cast<float>(extent) * static_cast<float>((*given)[i]);
      require<Misfit>(size >= 1 && size <= INT32_MAX, "no output");
      extent = static_cast<int64_t>(size);
    }
    return x;
  }

  const Graph& graph_;
  const Node& node_;
  std::string kind_;
  std::vector<std::string> operands_;
};

// An inferred shape replaces the stated one, which may date from before the model's input was
// changed.
void merge(Value& value, int32_t type, std::optional<Shape> shape) {
  if (type != 0) value.type = type;
  if (!shape || shape->size() > kMaxModelRank) return;
  for (size_t i = 0; i < shape->size(); ++i) {
    if ((*shape)[i] >= 0 && (*shape)[i] <= INT32_MAX) continue;
    (*shape)[i] =
        value.shape && value.shape->size() == shape->size() ? (*value.shape)[i] : kUnknown;
  }
  value.shape = std::move(shape);
}

// Returns the names of the constants that it adds by folding.
std::vector<std::string> follow_shapes(Graph& graph, const Sizes& sizes, Allowance& budget,
                                       Fit& fit) {
  for (auto& [name, value] : graph.values) {
    for (size_t i = 0; value.shape && i < std::min(value.symbols.size(), value.shape->size());
         ++i) {
      const auto found = sizes.symbols.find(value.symbols[i]);
      if (found != sizes.symbols.end() && (*value.shape)[i] == kUnknown)
        (*value.shape)[i] = found->second;
    }
  }
  for (const auto& [name, shape] : sizes.shapes) graph.values[name].shape = shape;
  std::vector<std::string> folded;
  for (const Node& node : graph.nodes) {
    ++fit.operators;
    if (node.output().empty() || graph.constant(node.output()) != nullptr) continue;
    const Rules rules(graph, node);
    Results shapes;
    try {
      shapes = rules.shapes();
    } catch (const Misfit&) {
      ++fit.misfits;
    } catch (const Error&) {
      shapes.clear();
    }
    fit.known += !shapes.empty() && is_known(shapes[0]) ? 1 : 0;
    shapes.resize(node.outputs.size());
    const bool is_inferred = is_known(shapes[0]);
    for (size_t i = 0; i < shapes.size(); ++i) {
      const std::string& name = node.outputs[i];
      if (name.empty() || graph.constant(name) != nullptr) continue;
      merge(graph.values[name], i == 0 || node.type == "Split" ? rules.type() : 0,
            sizes.shapes.contains(name) ? std::nullopt : shapes[i]);
    }
    if (!is_inferred || graph.value(node.output()).shape != shapes[0]) continue;
    if (std::optional<Constant> constant = fold(graph, node, budget)) {
      graph.constants[node.output()] = std::move(*constant);
      folded.push_back(node.output());
    }
  }
  return folded;
}

}  // namespace

Sizes infer_shapes(Graph& graph, const Shapes& given) {
  for (const auto& [name, constant] : graph.constants)
    graph.values[name] = {constant.type, constant.shape};
  std::vector<ModelInput> inputs;
  for (const std::string& name : graph.inputs) {
    if (graph.constant(name) == nullptr)
      inputs.push_back({name, graph.value(name).shape, graph.value(name).symbols});
  }
  const auto follow = [&](const Sizes& sizes, Fit& fit) {
    Allowance budget(graph.file_bytes);
    return follow_shapes(graph, sizes, budget, fit);
  };
  // Whatever does not depend on the open sizes is folded once, before any size is tried.
  Fit unused;
  follow({}, unused);
  const auto has_tensor = [&](const std::string& name) {
    return graph.values.contains(name) && graph.constant(name) == nullptr;
  };
  const Sizes sizes = choose_sizes(inputs, given, has_tensor, [&](const Sizes& tried) {
    std::map<std::string, Value> before = graph.values;
    Fit fit{std::ssize(before) / 8};
    for (const std::string& name : follow(tried, fit)) {
      fit.operators += std::ssize(graph.constants[name].bytes) / 1024;
      graph.constants.erase(name);
    }
    graph.values = std::move(before);
    return fit;
  });
  if (sizes.is_open) follow(sizes, unused);
  return sizes;
}

}  // namespace quantcheck::onnx_file
