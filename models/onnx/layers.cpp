// Reads one ONNX node as a layer. The nodes around it that a runtime would fuse become part of the
// layer: DequantizeLinear, a bias's Add, Relu, Clip and QuantizeLinear.
#include <algorithm>
#include <cmath>

#include "models/onnx/clamps.h"
#include "oracle/formats/parameters.h"
#include "oracle/validate.h"

namespace quantcheck::onnx_file {
namespace {

class LayerReader {
 public:
  LayerReader(Operands& operands, const Node& node)
      : operands_(operands), node_(node), kind_(kind_of(node)), result_(node.output()) {}

  std::vector<Layer> read() {
    const bool is_scaled = node_.type == "MatMulIntegerToFloat";
    const std::optional<Form::Operator> op =
        is_scaled ? Form::Operator::dynamic_quantize_matmul : from_name<Form::Operator>(node_.type);
    if (!op || kind_.empty() || (name_of(*op) != node_.type && !is_scaled) ||
        format_of(*op) != Format::onnx)
      throw Unsupported("quantcheck does not read this operator");
    test_.form = {*op, static_cast<int32_t>(std::clamp<int64_t>(operands_.graph.opset, 1, 1000))};
    if (kind_ == "Concat") {
      concat();
      return {layer_};
    }
    if (*op == Form::Operator::matmul_nbits) {
      nbits();
      return {layer_};
    }
    const Operand w = read_input();
    outputs_first_ = outputs_first_ != (node_.integer("transB", 0) != 0);
    const bool is_conv = kind_.starts_with("Conv");
    StoredWeights weights = operands_.weights(w, is_conv || outputs_first_ ? 0 : -1);
    weights.has_float_sums = has_float_input() || weights.block != 0;
    require<Unsupported>(!weights.has_float_sums || has_float_input() ||
                             (is_8_bit(test_.input().dtype) && weights.scale_type == DType::f32),
                         "blocks need a float input, or an 8-bit one with float32 scales");
    if (is_conv) {
      conv(weights);
      read_bias(is_float() ? 2 : 8);
      if (is_integer() && has_float_input()) fuse_bias();
      read_output(6);
      return {layer_};
    }
    matmul(weights);
    const int64_t matrices = weights.matrix_count();
    if (kind_ == "Gemm") read_bias(is_float() ? 2 : 6);
    if (*op == Form::Operator::dynamic_quantize_matmul) read_bias(is_scaled ? 6 : 4);
    if (kind_ == "MatMul" && matrices == 1 && (is_float() || has_float_input())) fuse_bias();
    read_output(kind_ == "Gemm" ? 7 : (is_scaled ? node_.inputs.size() : 6));
    operands_.budget.spend(256 * matrices);
    std::vector<Layer> layers(matrices, layer_);
    for (int64_t i = 1; i < matrices; ++i)
      layers[i].test.weights = weights.matrix(i, outputs_first_);
    return layers;
  }

 private:
  bool is_float() const { return node_.type == kind_; }
  bool is_integer() const { return node_.type == kind_ + "Integer"; }

  Operand dequantized(const std::string& name, std::string_view role) const {
    const std::optional<Operand> operand = operands_.dequantized(name);
    require<Unsupported>(operand.has_value(), "the {} tensor is {}, from no DequantizeLinear", role,
                         type_name(operands_.graph.value(name).type));
    return *operand;
  }

  bool has_float_input() const { return quantcheck::is_float(test_.input().dtype); }
  // Returns the type of a float bias and of a float output.
  DType real_type() const { return has_float_input() ? test_.input().dtype : DType::f32; }

  void set_input(const Operand& x) {
    test_.inputs = {tensor_of(operands_.quantization(x, "input"))};
    layer_.inputs = {x.tensor};
  }

  // If the model does not state the input's type, it is the type of the weights' scale.
  void set_float_input(const std::string& name, const std::string& scale, Quantizer quantizer) {
    const int32_t stated = operands_.graph.value(name).type;
    const int32_t code = stated != 0 ? stated : operands_.graph.value(scale).type;
    const DType type = dtype_of(code).value_or(DType::s64);
    require<Unsupported>(quantcheck::is_float(type), "the input tensor is {}", type_name(code));
    test_.inputs = {Tensor{type}};
    test_.quantizer = quantizer;
    layer_.inputs = {name};
  }

  // True if the constant has one value, or one for each channel of the result that it is added to
  // or multiplied with.
  bool is_by_channel(const std::string& name, int64_t channels, size_t rank) const {
    const Constant* list = operands_.constant(name);
    if (list == nullptr || list->shape.size() > rank) return false;
    const size_t from_end = kind_.starts_with("Conv") ? rank - 1 : 1;
    return list->size() == 1 ||
           (static_cast<int64_t>(list->size()) == channels && list->shape.size() >= from_end &&
            list->shape[list->shape.size() - from_end] == channels);
  }

  static const std::string& other_input(const Node& node, const std::string& name) {
    return node.input(node.input(0) == name ? 1 : 0);
  }

  // Returns the DynamicQuantizeLinear that gives both the first input and this zero point, or null.
  const Node* dynamic_quantizer(const std::string& zero_point) const {
    const Node* node = operands_.producer(node_.input(0), "DynamicQuantizeLinear");
    return node != nullptr && node->outputs.size() == 3 && node->outputs[2] == zero_point ? node
                                                                                          : nullptr;
  }

  // ONNX Runtime's quantize_dynamic follows an integer operator with a Cast, and with a Mul by the
  // product of the two scales. If those nodes are there, this makes them part of the layer and
  // returns the name of the weights' scale. Otherwise it returns an empty name.
  std::string fuse_dynamic_scaling() {
    const Node* quantizer = dynamic_quantizer(node_.input(2));
    const Node* cast = operands_.only_consumer(result_);
    if (quantizer == nullptr || cast == nullptr || cast->type != "Cast" ||
        cast->integer("to", 0) != kFloat)
      return "";
    const Node* scaling = operands_.only_consumer(cast->output());
    if (scaling == nullptr || scaling->type != "Mul") return "";
    const Node* unit = operands_.producer(other_input(*scaling, cast->output()), "Mul");
    const Constant* weights = operands_.constant(node_.input(1));
    if (unit == nullptr || weights == nullptr || weights->shape.size() < 2 ||
        std::ranges::count(unit->inputs, quantizer->outputs[1]) != 1)
      return "";
    const std::string& scale = other_input(*unit, quantizer->outputs[1]);
    const Shape& w = weights->shape;
    if (!is_by_channel(scale, kind_ == "Conv" ? w.front() : w.back(), w.size())) return "";
    set_float_input(quantizer->input(0), scale, Quantizer::tensor_asymmetric);
    // ONNX Runtime's optimizer fuses these nodes into a DynamicQuantizeMatMul.
    if (kind_ == "MatMul") test_.form.op = Form::Operator::dynamic_quantize_matmul;
    result_ = scaling->output();
    return scale;
  }

  // Each read_*_input() sets the case's input, and returns the operand that holds the weights.
  Operand read_integer_input() {
    if (const std::string scale = fuse_dynamic_scaling(); !scale.empty())
      return {node_.input(1), scale, node_.input(3)};
    Operand x = operands_.annotated(node_.input(0), node_.input(2));
    if (!x.zero_point.empty() && operands_.constant(x.zero_point) == nullptr) {
      x.zero_point.clear();
      layer_.assumptions.emplace_back(
          "its input's zero point is computed at run time; it is 0 here");
    }
    set_input(x);
    return operands_.annotated(node_.input(1), node_.input(3));
  }

  Operand read_scaled_input() {
    const Node* quantizer = dynamic_quantizer(node_.input(4));
    const int32_t type = operands_.graph.value(node_.input(3)).type;
    require<Unsupported>(type == kFloat, "the weight scale is {}", type_name(type));
    if (quantizer != nullptr && quantizer->outputs[1] == node_.input(2)) {
      set_float_input(quantizer->input(0), node_.input(3), Quantizer::tensor_asymmetric);
    } else {
      set_input({node_.input(0), node_.input(2), node_.input(4)});
    }
    return {node_.input(1), node_.input(3), node_.input(5)};
  }

  Operand read_dequantized_input() {
    const Node* transpose =
        kind_ == "MatMul" ? operands_.producer(node_.input(1), "Transpose") : nullptr;
    outputs_first_ = transpose != nullptr &&
                     (transpose->list("perm").empty() || transpose->list("perm") == Shape{1, 0});
    const std::string& name = outputs_first_ ? transpose->input(0) : node_.input(1);
    const std::optional<Operand> w = operands_.dequantized(name);
    if (w && !operands_.dequantized(node_.input(0))) {
      set_float_input(node_.input(0), name, Quantizer::none);
      return *w;
    }
    set_input(dequantized(node_.input(0), "input"));
    return dequantized(name, "weight");
  }

  Operand read_input() {
    if (is_integer()) return read_integer_input();
    if (is_float()) return read_dequantized_input();
    if (node_.type == "MatMulIntegerToFloat") return read_scaled_input();
    if (node_.type == "DynamicQuantizeMatMul") {
      set_float_input(node_.input(0), node_.input(2), Quantizer::tensor_asymmetric);
      return operand_at(node_, 1);
    }
    set_input(operand_at(node_, 0));
    return operand_at(node_, 3);
  }

  void nbits() {
    const int64_t level = node_.integer("accuracy_level", 0);
    set_float_input(node_.input(0), node_.input(2),
                    level == 4 ? Quantizer::block_symmetric : Quantizer::none);
    const DType least = level == 2 ? DType::f16 : DType::bf16;
    if ((level == 2 || level == 3) && least != real_type()) {
      layer_.assumptions.push_back(fmt::format(
          "accuracy_level {} lets a runtime compute in {}, which the case does not allow for",
          level, name_of(least)));
    }
    test_.weights = nbits_weights(operands_, node_, real_type());
    set_rows(test_.weights.shape);
    read_bias(5);
    fuse_bias();
    read_output(0);
  }

  void conv(const StoredWeights& weights) {
    const std::optional<Shape>& stated = operands_.graph.value(layer_.inputs[0]).shape;
    const Shape& w = weights.shape;
    require(w.size() >= 3, "the weights are {}", to_string(w));
    require<Unsupported>(std::ssize(w) <= kMaxRank, "it has {} spatial axes", w.size() - 2);
    const bool transposed = kind_ == "ConvTranspose";
    test_.op = transposed ? Op::conv_transpose : Op::conv;
    test_.layout = is_channels_last(node_) ? Layout::nhwc : Layout::nchw;
    const int64_t groups = test_.groups = node_.integer("group", 1);
    require(groups >= 1 && w[0] % groups == 0, "group is {} and the weights are {}", groups,
            to_string(w));
    const int64_t inputs = transposed ? w[0] / groups : w[1];
    const int64_t outputs = transposed ? w[1] : w[0] / groups;

    Shape x = stated.value_or(Shape(w.size(), kUnknown));
    require<Misfit>(x.size() == w.size(), "the input is {} and the weights are {}", to_string(x),
                    to_string(w));
    if (test_.layout == Layout::nchw) std::rotate(x.begin() + 1, x.begin() + 2, x.end());
    if (x.back() == kUnknown) x.back() = groups * inputs;
    x = input_shape(layer_.inputs[0], x, layer_);
    test_.form.padding = padding_of(node_);
    Shape shape{groups * outputs};
    for (const Axis& axis :
         axes_of(node_, {x.begin() + 1, x.end() - 1}, {w.begin() + 2, w.end()})) {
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

  void matmul(const StoredWeights& weights) {
    require<Unsupported>(weights.shape.size() == 2 || (weights.shape.size() > 2 && !outputs_first_),
                         "the weights are {}, not a matrix", to_string(weights.shape));
    if (const auto alpha = node_.floats.find("alpha"); alpha != node_.floats.end())
      require<Unsupported>(alpha->second == 1, "alpha is {}, not 1", alpha->second);
    test_.weights = weights.matrix(0, outputs_first_);
    set_rows(weights.shape);
  }

  void set_rows(const Shape& weights) {
    std::optional<Shape> x = operands_.graph.value(layer_.inputs[0]).shape;
    if (kind_ == "Gemm" && !x) x = Shape(2, kUnknown);
    layer_.transposes_input = node_.integer("transA", 0) != 0;
    if (x && layer_.transposes_input) std::ranges::reverse(*x);
    if (x && !x->empty() && x->back() == kUnknown) x->back() = test_.weights.shape[1];
    test_.input().shape = rows_per_matrix(input_shape(layer_.inputs[0], x, layer_), weights);
  }

  void read_bias(size_t index) {
    if (!is_integer() && !node_.input(index).empty()) set_bias(node_.input(index));
  }

  void set_bias(const std::string& name) {
    const std::optional<Operand> operand = is_float() ? operands_.dequantized(name) : std::nullopt;
    const std::string& stored = operand ? operand->tensor : name;
    std::vector<double> data = operands_.values(stored, "bias");
    const size_t channels = test_.output_channels();
    const Shape& shape = operands_.constant(stored)->shape;
    require<Unsupported>(shape.empty() || std::ssize(data) == shape.back() || kind_ != "Gemm",
                         "the bias varies by row");
    require<Unsupported>(!node_.floats.contains("beta") || node_.floats.at("beta") == 1,
                         "beta is not 1");
    if (data.size() == 1) data.resize(channels, data[0]);
    require(data.size() == channels, "the bias has {} values for {} channels", data.size(),
            channels);
    const bool is_int32 = operands_.constant(stored)->type == kInt32;
    const bool takes_floats = test_.has_float_sums() || node_.type == "MatMulIntegerToFloat";
    require(is_int32 || is_float() || takes_floats, "the bias is not int32");
    Bias bias{is_int32 && !takes_floats ? DType::s32 : real_type(), data};
    if (operand) {
      const std::vector<float> scale = operands_.scales(*operand, "bias");
      const std::vector<int32_t> zero = operands_.zero_points(*operand, "bias");
      for (const size_t count : {scale.size(), zero.size()})
        require(count == 1 || count == channels, "the bias has {} parameters for {} channels",
                count, channels);
      for (size_t c = 0; c < channels; ++c) {
        const double unit =
            double{test_.input().scale[0]} * test_.weights.scale[test_.parameter_index(c)];
        if (!is_accumulator_unit(scale[c % scale.size()], unit) || zero[c % zero.size()] != 0)
          bias.dtype = real_type();
        data[c] = (data[c] - zero[c % zero.size()]) * scale[c % scale.size()];
      }
      if (bias.dtype != DType::s32) bias.data = data;
      if (is_int32 && !takes_floats)
        std::tie(layer_.bias_scale, layer_.bias_zero_point) = std::tie(scale, zero);
    }
    for (double& value : bias.data) {
      require(std::abs(value) < 0x1p127, "the bias holds {}", value);
      if (bias.dtype != DType::s32) value = round_to(bias.dtype, value);
    }
    // The model adds the bias as a float, so nothing limits the sums to 32 bits.
    if (test_.input().dtype == DType::s16 && bias.dtype == DType::s32) bias.dtype = DType::s64;
    test_.bias = std::move(bias);
  }

  void fuse_bias() {
    const Node* add = operands_.only_consumer(result_);
    if (add == nullptr || add->type != "Add" || test_.bias) return;
    const std::string& other = other_input(*add, result_);
    const std::optional<Operand> operand = is_float() ? operands_.dequantized(other) : std::nullopt;
    const std::string& stored = operand ? operand->tensor : other;
    const int64_t channels = test_.output_channels();
    if (!is_by_channel(stored, channels, is_conv(test_) ? test_.input().shape.size() : 1) ||
        static_cast<int64_t>(operands_.constant(stored)->size()) != channels ||
        (operand && operand->converter->integer("block_size", 0) != 0))
      return;
    set_bias(other);
    result_ = add->output();
  }

  // `scale_index` is the input at which a quantized operator takes its output's scale.
  void read_output(size_t scale_index) {
    Output& output = test_.output;
    layer_.output = result_;
    if (test_.has_float_sums()) {
      output = {real_type(), std::nullopt};
      return;
    }
    const RealClamp clamp = fuse_clamps(operands_, result_);
    std::optional<Operand> operand;
    if (is_float()) {
      operand = operands_.quantized(result_);
    } else if (!is_integer() && !node_.input(scale_index).empty()) {
      operand = {layer_.output, node_.input(scale_index), node_.input(scale_index + 1)};
    }
    output = {is_integer() ? DType::s32 : DType::f32, std::nullopt};
    if (operand) {
      const Quantization q = operands_.quantization(*operand, "output");
      output = {q.dtype, q.scale, q.zero_point};
    }
    // A static layer with a float output has no clamp in a case, so the layer ends before the
    // clamp.
    if (output.dtype == DType::f32) return;
    layer_.output = is_float() && operand ? operand->tensor : result_;
    set_clamp(test_, clamp, /*is_real=*/is_float());
  }

  void concat() {
    test_.op = Op::concat;
    require<Unsupported>(std::ssize(node_.inputs) <= 3 * kMaxListLength, "it has too many inputs");
    operands_.budget.spend(64 * std::ssize(node_.inputs));
    const int32_t type = operands_.graph.value(node_.input(0)).type;
    const bool copies = is_float() && (type == kUint8 || type == kInt8);
    std::vector<std::optional<Shape>> shapes;
    for (size_t i = is_float() ? 0 : 2; i < node_.inputs.size(); i += is_float() ? 1 : 3) {
      Operand operand = is_float() ? Operand{node_.input(i)} : operand_at(node_, i);
      if (is_float() && !copies) operand = dequantized(node_.input(i), "input");
      test_.inputs.push_back(tensor_of(operands_.quantization(operand, "input")));
      require<Unsupported>(is_8_bit(test_.inputs.back().dtype), "the input tensor is int16");
      if (operands_.constant(operand.tensor) != nullptr) {
        for (const double code : operands_.values(operand.tensor, "input"))
          test_.inputs.back().data.push_back(
              saturate(test_.inputs.back().dtype, std::llround(code)));
      }
      layer_.inputs.push_back(operand.tensor);
      shapes.push_back(operands_.graph.value(operand.tensor).shape);
    }
    set_concat_shapes(std::move(shapes), node_.integer("axis", 0), layer_);
    test_.output.dtype = test_.input().dtype;
    layer_.output = result_;
    if (copies) {
      test_.form = {};
    } else {
      read_output(0);
    }
    require<Unsupported>(test_.output.dtype != DType::f32, "no QuantizeLinear follows it");
    require<Unsupported>(is_8_bit(test_.output.dtype), "the output tensor is int16");
  }

  Operands& operands_;
  const Node& node_;
  std::string kind_;
  std::string result_;  // The layer ends in this tensor, as far as it has been read.
  bool outputs_first_ = false;
  Layer layer_;
  Case& test_ = layer_.test;
};

}  // namespace

std::vector<Layer> read_layers(Operands& operands, const Node& node) {
  return LayerReader(operands, node).read();
}

}  // namespace quantcheck::onnx_file
