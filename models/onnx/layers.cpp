// One ONNX node, with what is fused into it, as a layer.
#include <algorithm>
#include <cmath>

#include "models/onnx/operands.h"
#include "oracle/parameters.h"
#include "oracle/validate.h"

namespace quantcheck::onnx_file {
namespace {

constexpr int64_t kAssumedSize = 16;

class LayerReader {
 public:
  LayerReader(Operands& operands, const Node& node)
      : operands_(operands), node_(node), kind_(kind_of(node)), result_(node.output()) {}

  std::vector<Layer> read() {
    if (kind_ == "Concat") {
      concat();
      return {layer_};
    }
    const auto [x, w] = find_operands();
    test_.inputs = {tensor_of(operands_.quantization(x, "input"), {})};
    const std::optional<Shape>& shape = operands_.graph.value(x.tensor).shape;
    if (kind_.starts_with("Conv")) {
      conv(operands_.weights(w, 0), shape);
      read_bias(is_float() ? 2 : 8);
      read_output(6);
      return {layer_};
    }
    outputs_first_ = outputs_first_ != (node_.integer("transB", 0) != 0);
    const StoredWeights weights = operands_.weights(w, outputs_first_ ? 0 : -1);
    const int64_t matrices = matmul(weights, shape);
    if (kind_ == "Gemm") read_bias(is_float() ? 2 : 6);
    if (kind_ == "MatMul" && is_float()) fuse_bias();
    read_output(kind_ == "Gemm" ? 7 : 6);
    operands_.budget.spend(256 * matrices);
    std::vector<Layer> layers(matrices, layer_);
    for (int64_t i = 1; i < matrices; ++i) layers[i].test.weights = matrix(weights, i);
    return layers;
  }

 private:
  bool is_float() const { return node_.type == kind_; }
  bool is_integer() const { return node_.type == kind_ + "Integer"; }
  Operand triple(size_t i) const {
    return {node_.input(i), node_.input(i + 1), node_.input(i + 2)};
  }

  Operand dequantized(const std::string& name, std::string_view role) const {
    const std::optional<Operand> operand = operands_.dequantized(name);
    require<Unsupported>(operand.has_value(), "the {} tensor is {}, from no DequantizeLinear", role,
                         type_name(operands_.graph.value(name).type));
    return *operand;
  }

  std::pair<Operand, Operand> find_operands() {
    if (is_integer()) {
      Operand x = operands_.annotated(node_.input(0), node_.input(2));
      if (!x.zero_point.empty() && operands_.constant(x.zero_point) == nullptr) {
        x.zero_point.clear();
        layer_.assumptions.emplace_back(
            "its input's zero point is computed at run time; it is 0 here");
      }
      return {x, operands_.annotated(node_.input(1), node_.input(3))};
    }
    if (!is_float()) {
      require<Unsupported>(node_.type.starts_with('Q'), "quantcheck does not read this operator");
      return {triple(0), triple(3)};
    }
    const Operand x = dequantized(node_.input(0), "input");
    const Node* transpose =
        kind_ == "MatMul" ? operands_.producer(node_.input(1), "Transpose") : nullptr;
    outputs_first_ = transpose != nullptr &&
                     (transpose->list("perm").empty() || transpose->list("perm") == Shape{1, 0});
    return {x, dequantized(outputs_first_ ? transpose->input(0) : node_.input(1), "weight")};
  }

  Shape with_assumed_sizes(Shape shape) {
    if (shape.size() > 1 && shape[0] == kUnknown) shape[0] = 1;
    if (std::ranges::count(shape, kUnknown) == 0) return shape;
    std::ranges::replace(shape, kUnknown, kAssumedSize);
    if (!assumed_sizes_) {
      layer_.assumptions.push_back(
          fmt::format("the model does not fix its input's size; {} is used", kAssumedSize));
    }
    assumed_sizes_ = true;
    return shape;
  }

  void conv(const StoredWeights& weights, const std::optional<Shape>& stated) {
    const Shape& w = weights.shape;
    require(w.size() >= 3, "the weights are {}", to_string(w));
    require<Unsupported>(std::ssize(w) <= kMaxRank, "it has {} spatial axes", w.size() - 2);
    const bool transposed = kind_ == "ConvTranspose";
    test_.op = transposed ? Op::conv_transpose : Op::conv;
    test_.layout = node_.integer("channels_last", 0) != 0 ? Layout::nhwc : Layout::nchw;
    const int64_t groups = test_.groups = node_.integer("group", 1);
    require(groups >= 1 && w[0] % groups == 0, "group is {} and the weights are {}", groups,
            to_string(w));
    const int64_t inputs = transposed ? w[0] / groups : w[1];
    const int64_t outputs = transposed ? w[1] : w[0] / groups;

    Shape x = stated.value_or(Shape(w.size(), kUnknown));
    require(x.size() == w.size(), "the input is {} and the weights are {}", to_string(x),
            to_string(w));
    if (test_.layout == Layout::nchw) std::rotate(x.begin() + 1, x.begin() + 2, x.end());
    if (x.back() == kUnknown) x.back() = groups * inputs;
    const Shape sizes = x = with_assumed_sizes(x);
    Shape shape{groups * outputs};
    for (const Axis& axis :
         axes_of(node_, {sizes.begin() + 1, sizes.end() - 1}, {w.begin() + 2, w.end()})) {
      if (assumed_sizes_) x[shape.size()] = std::max(axis.size, axis.kernel_span());
      test_.windows.push_back(axis);
      shape.push_back(axis.kernel);
    }
    shape.push_back(inputs);
    test_.input().shape = x;
    const int64_t taps = std::ssize(weights.data) / (w[0] * w[1]);
    test_.weights = weights.arranged(shape, [&](int64_t output, int64_t tap, int64_t c) {
      const int64_t pair = transposed ? (output / outputs * inputs + c) * outputs + output % outputs
                                      : output * inputs + c;
      return pair * taps + tap;
    });
  }

  Tensor matrix(const StoredWeights& weights, int64_t index) const {
    const int64_t columns = weights.shape.back();
    const int64_t rows = weights.shape[weights.shape.size() - 2];
    return weights.arranged(outputs_first_ ? Shape{rows, columns} : Shape{columns, rows},
                            [&](int64_t output, int64_t, int64_t k) {
                              return index * rows * columns +
                                     (outputs_first_ ? output * columns + k : k * columns + output);
                            });
  }

  // Gives the number of weight matrices.
  int64_t matmul(const StoredWeights& weights, const std::optional<Shape>& stated) {
    require<Unsupported>(weights.shape.size() == 2 || (weights.shape.size() > 2 && !outputs_first_),
                         "the weights are {}, not a matrix", to_string(weights.shape));
    for (const auto& [name, factor] : node_.floats)
      require<Unsupported>(factor == 1, "{} is {}, not 1", safe_text(name), factor);
    test_.weights = matrix(weights, 0);
    const int64_t matrices = std::ssize(weights.data) / std::ssize(test_.weights.data);
    Shape x = stated.value_or(Shape(2, kUnknown));
    require(!x.empty(), "the input is a scalar");
    if (node_.integer("transA", 0) != 0) std::ranges::reverse(x);
    if (x.back() == kUnknown) x.back() = test_.weights.shape[1];
    if (matrices > 1 && x.size() > 2) x.erase(x.begin(), x.end() - 2);
    x = with_assumed_sizes(x);
    if (std::ssize(x) > kMaxRank) x = {element_count({x.begin(), x.end() - 1}), x.back()};
    test_.input().shape = x;
    return matrices;
  }

  void read_bias(size_t index) {
    if (!is_integer() && !node_.input(index).empty()) set_bias(node_.input(index));
  }

  void set_bias(const std::string& name) {
    const std::optional<Operand> operand = is_float() ? operands_.dequantized(name) : std::nullopt;
    const std::string& stored = operand ? operand->tensor : name;
    std::vector<double> data = operands_.values(stored, "bias");
    const size_t channels = test_.output_channels();
    if (data.size() == 1) data.resize(channels, data[0]);
    require<Unsupported>(data.size() == channels || kind_ != "Gemm", "the bias varies by row");
    require(data.size() == channels, "the bias has {} values for {} channels", data.size(),
            channels);
    const bool is_int32 = operands_.constant(stored)->type == kInt32;
    require(is_int32 || is_float(), "the bias is not int32");
    Bias bias{is_int32 ? DType::s32 : DType::f32, data};
    if (operand) {
      const std::vector<float> scale = operands_.scales(*operand, "bias");
      const std::vector<int32_t> zero = operands_.zero_points(*operand, "bias");
      for (size_t c = 0; c < channels; ++c) {
        const double unit =
            double{test_.input().scale[0]} * test_.weights.scale[test_.parameter_index(c)];
        if (!is_accumulator_unit(scale[c % scale.size()], unit) || zero[c % zero.size()] != 0)
          bias.dtype = DType::f32;
        data[c] = (data[c] - zero[c % zero.size()]) * scale[c % scale.size()];
      }
      if (bias.dtype == DType::f32) bias.data = data;
      if (is_int32) std::tie(layer_.bias_scale, layer_.bias_zero_point) = std::tie(scale, zero);
    }
    for (double& value : bias.data) {
      require(std::abs(value) < 0x1p127, "the bias holds {}", value);
      if (bias.dtype == DType::f32) value = static_cast<float>(value);
    }
    test_.bias = std::move(bias);
  }

  void fuse_bias() {
    const Node* add = operands_.only_consumer(result_);
    if (add == nullptr || add->type != "Add") return;
    const std::string& other = add->input(add->input(0) == result_ ? 1 : 0);
    const std::optional<Operand> operand = operands_.dequantized(other);
    const Constant* bias = operands_.constant(operand ? operand->tensor : other);
    if (bias == nullptr || bias->shape != Shape{test_.output_channels()}) return;
    set_bias(other);
    result_ = add->output();
  }

  // The bounds of a Relu or Clip after the result, which then becomes that node's.
  std::pair<std::optional<double>, std::optional<double>> fuse_clamp() {
    const Node* next = operands_.only_consumer(result_);
    if (next == nullptr || (next->type != "Relu" && next->type != "Clip")) return {};
    result_ = next->output();
    if (next->type == "Relu") return {0, std::nullopt};
    const auto bound = [&](const std::string& key, size_t index) -> std::optional<double> {
      if (next->floats.contains(key) && !std::isnan(next->floats.at(key)))
        return next->floats.at(key);
      if (next->input(index).empty()) return std::nullopt;
      const Constant* value = operands_.constant(next->input(index));
      require<Unsupported>(value != nullptr && value->size() == 1 && !std::isnan((*value)[0]),
                           "the Clip after it has no constant {}", key);
      return (*value)[0];
    };
    return {bound("min", 1), bound("max", 2)};
  }

  // `scale_index` is where a quantized operator takes its output's scale.
  void read_output(size_t scale_index) {
    Output& output = test_.output;
    const std::string unclamped = result_;
    const auto [low, high] = fuse_clamp();
    std::optional<Operand> operand;
    if (is_float()) {
      operand = operands_.quantized(result_);
    } else if (!is_integer() && !node_.input(scale_index).empty()) {
      operand = {unclamped, node_.input(scale_index), node_.input(scale_index + 1)};
    }
    output = {is_integer() ? DType::s32 : DType::f32, std::nullopt};
    if (operand) {
      const Quantization q = operands_.quantization(*operand, "output");
      output = {q.dtype, q.scale, q.zero_point};
    }
    if (output.dtype == DType::f32) return;
    const auto stored = [&](double bound) {
      if (!is_float()) return quantize(bound, {}, output.dtype);
      return quantize(static_cast<float>(bound) / *output.scale, {1, output.zero_point},
                      output.dtype);
    };
    if (low) output.min = stored(*low);
    if (high) output.max = stored(*high);
  }

  void concat() {
    test_.op = Op::concat;
    require<Unsupported>(std::ssize(node_.inputs) <= 3 * kMaxListLength, "it has too many inputs");
    operands_.budget.spend(64 * std::ssize(node_.inputs));
    const int32_t type = operands_.graph.value(node_.input(0)).type;
    const bool copies = is_float() && (type == kUint8 || type == kInt8);
    std::optional<Shape> known;
    std::vector<std::optional<Shape>> shapes;
    for (size_t i = is_float() ? 0 : 2; i < node_.inputs.size(); i += is_float() ? 1 : 3) {
      Operand operand = is_float() ? Operand{node_.input(i)} : triple(i);
      if (is_float() && !copies) operand = dequantized(node_.input(i), "input");
      test_.inputs.push_back(tensor_of(operands_.quantization(operand, "input"), {}));
      shapes.push_back(operands_.graph.value(operand.tensor).shape);
      if (shapes.back() && !known) known = shapes.back();
    }
    require(!shapes.empty(), "it has no input");
    require<Unsupported>(known && !known->empty() && std::ssize(*known) <= kMaxRank,
                         "its inputs' rank is not in the model, or is above {}", kMaxRank);
    const int64_t rank = std::ssize(*known);
    test_.axis = node_.integer("axis", 0) + (node_.integer("axis", 0) < 0 ? rank : 0);
    for (size_t i = 0; i < shapes.size(); ++i) {
      Shape shape = shapes[i].value_or(Shape(rank, kUnknown));
      require(std::ssize(shape) == rank, "its inputs differ in rank");
      for (int64_t d = 0; d < rank; ++d) {
        // One input's size may be unknown where another's is not.
        for (size_t j = 0; j < shapes.size() && shape[d] == kUnknown && d != test_.axis; ++j)
          shape[d] = shapes[j] && std::ssize(*shapes[j]) == rank ? (*shapes[j])[d] : kUnknown;
      }
      test_.inputs[i].shape = with_assumed_sizes(shape);
    }
    test_.output.dtype = test_.input().dtype;
    if (!copies) read_output(0);
    require<Unsupported>(test_.output.dtype != DType::f32, "no QuantizeLinear follows it");
  }

  Operands& operands_;
  const Node& node_;
  std::string kind_;
  std::string result_;  // The tensor that the layer ends in, as far as it has been read.
  bool outputs_first_ = false;
  bool assumed_sizes_ = false;
  Layer layer_;
  Case& test_ = layer_.test;
};

}  // namespace

std::vector<Layer> read_layers(Operands& operands, const Node& node) {
  return LayerReader(operands, node).read();
}

}  // namespace quantcheck::onnx_file
