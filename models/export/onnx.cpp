// One ONNX operator: a quantized one where ONNX Runtime has it, and otherwise the QDQ form.
#include <algorithm>
#include <bit>
#include <cmath>

#include "models/export/common.h"
#include "models/onnx/graph.h"
#include "oracle/formats/formats.h"

namespace quantcheck {
namespace {

using namespace onnx_file;

constexpr std::string_view kFormat = "ONNX";

template <class T>
bool all_equal(const std::vector<T>& values) {
  return std::ranges::count(values, values[0]) == std::ssize(values);
}

template <class T>
std::vector<T> transposed(const std::vector<T>& matrix, size_t rows) {
  std::vector<T> result(matrix.size());
  const size_t columns = matrix.size() / rows;
  for (size_t i = 0; i < matrix.size(); ++i) result[i % columns * rows + i / columns] = matrix[i];
  return result;
}

class Writer {
 public:
  Writer(const Case& test, Export& file) : test_(test), form_(form_of(test)), file_(file) {
    if (is_layer_of(test, Format::onnx))
      graph_.opset = std::max<int64_t>(form_.version, graph_.opset);
  }

  std::string write() {
    const Output& output = test_.output;
    require_part(output.dtype != DType::s32 || output.is_accumulator(), kFormat,
                 "an s32 output with a scale");
    if (test_.is_conv() && test_.layout == Layout::nhwc)
      file_.notes.emplace_back("the tensors are now NCHW");
    require_float_types();
    if (is_quantized(output.dtype))
      parameters("output", {output.dtype, {}, {*output.scale}, {output.zero_point}});
    const bool is_dynamic = test_.quantizer != Quantizer::none;
    if (test_.op == Op::conv && !all_equal(test_.weights.zero_point) &&
        (is_dynamic || is_static_8_bit(test_))) {
      file_.notes.push_back(fmt::format(
          "ONNX Runtime has no integer conv with a weight zero point per channel; {}",
          output.is_accumulator() || is_dynamic ? "it cannot run this model"
                                                : "it runs the QDQ form with ORT_DISABLE_ALL"));
    }
    if (output.is_accumulator()) {
      integer_form();
    } else if (has_nbits_operator()) {
      nbits_form();
    } else if (is_dynamic) {
      dynamic_form();
    } else if (has_quantized_operator()) {
      quantized_form();
    } else {
      qdq_form();
    }
    graph_.nodes.back().outputs = graph_.outputs = {"output"};
    graph_.values["output"] = {code_of(output.dtype), shape_in_model(output_shape(test_))};
    return serialize(graph_);
  }

 private:
  bool is_fc() const { return test_.op == Op::fully_connected; }

  // What the operators compute in.
  DType real_type() const { return is_float(test_.output.dtype) ? test_.output.dtype : DType::f32; }

  void require_float_types() const {
    if (!test_.has_float_sums()) return;
    const DType type = real_type();
    const DType input = is_float(test_.input().dtype) ? test_.input().dtype : DType::f32;
    require_part(input == type, kFormat, "an input of {} with an output of {}",
                 name_of(test_.input().dtype), name_of(type));
    const auto require_held = [&](const auto& values, std::string_view field) {
      for (const double value : values)
        require_part(is_value_of(type, value), kFormat, "{} {}: it must be an {}, as the output is",
                     field, value, name_of(type));
    };
    require_held(test_.weights.scale, "weights.scale");
    if (test_.bias) require_held(test_.bias->data, "the bias");
  }

  bool has_nbits_operator() const {
    const auto block = static_cast<uint64_t>(test_.weights.block);
    if (form_.op == Form::Operator::matmul_nbits) return true;
    if (block < 16 || !std::has_single_bit(block) || !is_float(test_.input().dtype)) return false;
    return test_.quantizer != Quantizer::none || !form_.is_qdq();
  }

  bool has_quantized_operator() const {
    if (form_.is_qdq() || !is_static_8_bit(test_)) return false;
    const DType type = test_.output.dtype;
    const auto has_type = [&](const Tensor& input) { return input.dtype == type; };
    if (test_.is_concat()) return std::ranges::all_of(test_.inputs, has_type);
    if (test_.op == Op::conv_transpose || test_.has_bias(DType::f32)) return false;
    if (test_.input().dtype == DType::s8 && test_.weights.dtype == DType::u8) return false;
    if (is_fc()) return has_type(test_.input()) || type == DType::f32;
    return has_type(test_.input()) && all_equal(test_.weights.zero_point);
  }

  Shape shape_in_model(Shape shape) const {
    if (test_.is_conv()) std::rotate(shape.begin() + 1, shape.end() - 1, shape.end());
    if (!takes_matrix_) return shape;
    return {element_count({shape.begin(), shape.end() - 1}), shape.back()};
  }

  std::string constant(const std::string& name, DType type, const Shape& shape,
                       const Values& values) {
    graph_.constants[name] = {code_of(type), shape, pack(type, values)};
    return name;
  }

  void parameters(const std::string& name, const Tensor& t) {
    const auto shape = [&](const auto& list) {
      if (t.block > 0) {
        const int64_t channels = test_.output_channels();
        const int64_t blocks = test_.weights.blocks_per_channel();
        return takes_matrix_ ? Shape{channels, blocks} : Shape{blocks, channels};
      }
      return list.size() == 1 ? Shape{} : Shape{std::ssize(list)};
    };
    if (t.block > 0 || bits_of(t.dtype) == 4 || t.dtype == DType::s16 || is_half(real_type()))
      graph_.opset = std::max<int64_t>(graph_.opset, 21);
    if (bits_of(t.dtype) == 2) graph_.opset = std::max<int64_t>(graph_.opset, 25);
    graph_.annotations[name] = {
        constant(name + "_scale", real_type(), shape(t.scale), {t.scale.begin(), t.scale.end()}),
        constant(name + "_zero_point", t.dtype, shape(t.zero_point), values_of(t.zero_point))};
  }

  static std::vector<std::string> triple(const std::string& name) {
    return {name, name + "_scale", name + "_zero_point"};
  }

  static void append(std::vector<std::string>& list, const std::vector<std::string>& more) {
    list.insert(list.end(), more.begin(), more.end());
  }

  Node& node(const std::string& type, std::vector<std::string> inputs,
             std::string_view domain = "") {
    const std::string name = fmt::format("{}_{}", type, graph_.nodes.size());
    return graph_.nodes.emplace_back(
        Node{type, std::move(inputs), {name + "_result"}, std::string(domain), name});
  }

  void add_inputs() {
    if (takes_matrix_ && test_.input().shape.size() != 2)
      file_.notes.emplace_back("the input is now a matrix");
    for (const Tensor& input : test_.inputs) {
      require_part(input.dtype != DType::s32, kFormat, "an s32 input");
      const std::string name =
          test_.is_concat() ? fmt::format("input_{}", graph_.inputs.size()) : "input";
      graph_.inputs.push_back(name);
      graph_.values[name] = {code_of(input.dtype), shape_in_model(input.shape)};
      if (!is_float(input.dtype)) parameters(name, input);
    }
  }

  // A transposed conv's weights have no axis of all output channels. Gives the parameters' axis.
  int64_t fit_transposed_parameters(Tensor& weights) const {
    if (weights.scale.size() == 1) return 0;
    const Geometry g = geometry_of(test_);
    const Tensor all = weights;
    for (const int64_t axis : {1, 0}) {
      const auto source = [&](int64_t c) {
        return axis == 1 ? c % g.group_outputs : c - c % g.group_outputs;
      };
      bool fits = true;
      for (int64_t c = 0; c < g.output_channels(); ++c)
        fits = fits && all.scale[c] == all.scale[source(c)] &&
               all.zero_point[c] == all.zero_point[source(c)];
      if (!fits) continue;
      weights.scale.clear();
      weights.zero_point.clear();
      for (int64_t i = 0; i < weights.shape[axis]; ++i) {
        const int64_t c = axis == 1 ? i : i / g.group_inputs * g.group_outputs;
        weights.scale.push_back(all.scale[c]);
        weights.zero_point.push_back(all.zero_point[c]);
      }
      return axis;
    }
    throw Error("ONNX cannot express weights.scale per channel in a transposed conv with groups");
  }

  // Gives the parameters' axis.
  int64_t add_weights(bool one_zero_point) {
    require_part(test_.weights.offset.empty(), kFormat,
                 "weights.offset, except as the float zero points of MatMulNBits");
    Tensor weights = channels_first_weights(test_);
    const int64_t axis = test_.op == Op::conv_transpose ? fit_transposed_parameters(weights) : 0;
    if (is_fc() && !takes_matrix_) {
      std::ranges::reverse(weights.shape);
      weights.data = transposed(weights.data, test_.output_channels());
      if (weights.block > 0) {
        weights.scale = transposed(weights.scale, test_.output_channels());
        weights.zero_point = transposed(weights.zero_point, test_.output_channels());
      }
    }
    if (one_zero_point && all_equal(weights.zero_point)) weights.zero_point.resize(1);
    constant("weights", weights.dtype, weights.shape, values_of(weights.data));
    parameters("weights", weights);
    if (weights.block > 0) return takes_matrix_ ? 1 : 0;
    return is_fc() && !takes_matrix_ ? 1 : axis;
  }

  std::string add_bias() {
    if (!test_.bias) return "";
    const DType type = is_float(test_.bias->dtype) ? real_type() : DType::s32;
    for (const double value : test_.bias->data)
      require_part(is_value_of(type, value), kFormat, "the bias {}: it takes s32", value);
    // An integer operator implies these, and ONNX Runtime warns of a constant that nothing reads.
    if (type == DType::s32 && !has_quantized_operator()) {
      Tensor bias{DType::s32, {}, test_.weights.scale};
      for (float& scale : bias.scale) scale *= test_.input().scale[0];
      bias.zero_point.assign(bias.scale.size(), 0);
      parameters("bias", bias);
    }
    return constant("bias", type, {test_.output_channels()}, test_.bias->data);
  }

  void set_attributes(Node& op) const {
    if (test_.is_concat()) op.integers["axis"] = test_.axis;
    if (takes_matrix_) op.integers["transB"] = 1;
    if (!test_.is_conv()) return;
    const Geometry geometry = geometry_of(test_);
    op.integers["group"] = test_.groups;
    for (const Axis& axis : geometry.used_axes()) {
      op.lists["kernel_shape"].push_back(axis.kernel);
      op.lists["strides"].push_back(axis.stride);
      op.lists["dilations"].push_back(axis.dilation);
      op.lists["pads"].push_back(axis.pad_begin);
      if (test_.op == Op::conv_transpose) op.lists["output_padding"].push_back(axis.output_padding);
    }
    for (const Axis& axis : geometry.used_axes()) op.lists["pads"].push_back(axis.pad_end);
    // A transposed conv's auto_pad also fixes its output's size, and ONNX Runtime refuses SAME with
    // a dilation, which only an ONNX model's own layer should meet.
    const bool is_dilated =
        std::ranges::any_of(test_.windows, [](const Window& w) { return w.dilation > 1; });
    const bool may_name = form_.version > 0 ? is_layer_of(test_, Format::onnx) : !is_dilated;
    if (form_.padding == Form::Padding::explicit_pads || !may_name ||
        test_.op == Op::conv_transpose)
      return;
    op.lists.erase("pads");
    op.texts["auto_pad"] = kAutoPads[static_cast<size_t>(form_.padding)];
  }

  // ONNX has no fused activation.
  void add_clamp(DType type) {
    const Output& output = test_.output;
    using enum Form::Activation;
    if (is_float(type) && form_.activation != none) {
      const std::string result = graph_.nodes.back().output();
      if (form_.activation == relu) {
        node("Relu", {result});
      } else {
        node("Clip",
             {result, constant("output_min", type, {}, {form_.activation == relu6 ? 0.0 : -1.0}),
              constant("output_max", type, {}, {form_.activation == relu6 ? 6.0 : 1.0})});
      }
      return;
    }
    if (!output.is_clamped()) return;
    const auto bound = [&](const std::string& name, std::optional<int32_t> stored) {
      if (!stored) return std::string();
      const double real = (1.0 * *stored - output.zero_point) * output.scale.value_or(1);
      return constant(name, type, {}, {is_float(type) ? real : *stored});
    };
    node("Clip", {graph_.nodes.back().output(), bound("output_min", output.min),
                  bound("output_max", output.max)});
    file_.notes.emplace_back("a Clip follows the operator, for output.min and output.max");
  }

  // Each channel's codes are filled up to `length`, which is a whole number of bytes.
  std::string packed_rows(const std::string& name, DType type, const std::vector<int32_t>& codes,
                          int64_t length, const Shape& shape) {
    const int64_t count = std::ssize(codes) / test_.output_channels();
    std::string bytes(test_.output_channels() * length, '\0');
    for (int64_t i = 0; i < std::ssize(codes); ++i)
      bytes[i / count * length + i % count] = static_cast<char>(codes[i] - lowest(type));
    graph_.constants[name] = {kUint8, shape, pack_codes(type, bytes)};
    return name;
  }

  std::string add_nbits_zero_points() {
    const Tensor& w = test_.weights;
    const std::string name = "weights_zero_point";
    if (w.offset.empty()) {
      if (all_equal(w.zero_point) && w.zero_point[0] == middle(w.dtype)) return "";
      const auto bytes = static_cast<int64_t>(packed_size(w.dtype, w.blocks_per_channel()));
      return packed_rows(name, w.dtype, w.zero_point, bytes * 8 / bits_of(w.dtype),
                         {w.shape[0], bytes});
    }
    Values zeros;
    for (size_t i = 0; i < w.scale.size(); ++i) {
      const double code = w.zero_point[i] - lowest(w.dtype);
      zeros.push_back(round_to(real_type(), code - double{w.offset[i]} / w.scale[i]));
      require_part(std::fma(code - zeros.back(), w.scale[i], -w.offset[i]) == 0, kFormat,
                   "weights.offset {}: no {} zero point gives it", w.offset[i],
                   name_of(real_type()));
    }
    return constant(name, real_type(), {w.shape[0], w.blocks_per_channel()}, zeros);
  }

  void nbits_form() {
    const Tensor& w = test_.weights;
    const bool quantizes = test_.quantizer == Quantizer::block_symmetric;
    require_part(quantizes || test_.quantizer == Quantizer::none, kFormat,
                 "the quantizer {} with blocks: MatMulNBits has none and block-symmetric",
                 name_of(test_.quantizer));
    const int64_t bits = bits_of(w.dtype);
    require_part(w.block * bits % 8 == 0, kFormat, "weights.block {}: it is no whole bytes",
                 w.block);
    if (lowest(w.dtype) < 0)
      file_.notes.push_back(
          fmt::format("the weights and their zero points are raised by {}", -lowest(w.dtype)));
    add_inputs();
    const int64_t blocks = w.blocks_per_channel();
    std::vector<std::string> inputs{"input",
                                    packed_rows("weights", w.dtype, w.data, blocks * w.block,
                                                {w.shape[0], blocks, w.block * bits / 8}),
                                    constant("weights_scale", real_type(), {w.shape[0], blocks},
                                             {w.scale.begin(), w.scale.end()}),
                                    add_nbits_zero_points(),
                                    "",
                                    add_bias()};
    while (inputs.back().empty()) inputs.pop_back();
    node("MatMulNBits", inputs, kMicrosoft).integers = {{"K", w.shape[1]},
                                                        {"N", w.shape[0]},
                                                        {"bits", bits},
                                                        {"block_size", w.block},
                                                        {"accuracy_level", quantizes ? 4 : 0}};
    add_clamp(real_type());
  }

  void dynamic_form() {
    const Tensor& w = test_.weights;
    require_part(test_.quantizer == Quantizer::tensor_asymmetric, kFormat,
                 "the quantizer {}: it has tensor-asymmetric, and block-symmetric for blocks of "
                 "16, 32, 64 and so on",
                 name_of(test_.quantizer));
    require_part(test_.op != Op::conv_transpose && real_type() == DType::f32 && is_8_bit(w.dtype) &&
                     w.block == 0,
                 kFormat,
                 "tensor-asymmetric, except in an f32 FC or conv with 8-bit weights and no blocks");
    add_inputs();
    add_weights(!is_fc());
    if (is_fc()) {
      std::vector<std::string> inputs{"input"};
      append(inputs, triple("weights"));
      if (test_.bias) inputs.push_back(add_bias());
      node("DynamicQuantizeMatMul", inputs, kMicrosoft);
      return add_clamp(DType::f32);
    }
    // As ONNX Runtime's quantize_dynamic writes it.
    Shape per_channel(test_.windows.size() + 1, 1);
    per_channel[0] = test_.output_channels();
    if (w.scale.size() > 1) graph_.constants["weights_scale"].shape = per_channel;
    node("DynamicQuantizeLinear", {"input"}).outputs = triple("codes");
    const std::string unit = node("Mul", {"codes_scale", "weights_scale"}).output();
    set_attributes(
        node("ConvInteger", {"codes", "weights", "codes_zero_point", "weights_zero_point"}));
    node("Cast", {graph_.nodes.back().output()}).integers["to"] = kFloat;
    node("Mul", {graph_.nodes.back().output(), unit});
    if (test_.bias) {
      node("Add", {graph_.nodes.back().output(), add_bias()});
      graph_.constants["bias"].shape = per_channel;
    }
    add_clamp(DType::f32);
  }

  void integer_form() {
    require_static_8_bit(test_, "ONNX, with an s32 output,");
    require_part(test_.op != Op::conv_transpose, kFormat,
                 "the s32 accumulators of a transposed conv");
    require_part(!test_.bias, kFormat,
                 "a bias with an s32 output: its integer operators take none");
    add_inputs();
    add_weights(true);

    set_attributes(node(is_fc() ? "MatMulInteger" : "ConvInteger",
                        {"input", "weights", "input_zero_point", "weights_zero_point"}));
    add_clamp(DType::s32);
  }

  void quantized_form() {
    const bool has_float_output = test_.output.dtype == DType::f32;
    takes_matrix_ =
        is_fc() && (test_.bias || has_float_output || form_.op == Form::Operator::qgemm);
    add_inputs();
    const std::vector<std::string> output{"output_scale", "output_zero_point"};
    std::vector<std::string> inputs = test_.is_concat() ? output : std::vector<std::string>();
    for (const std::string& name : graph_.inputs) append(inputs, triple(name));
    if (test_.is_concat()) {
      set_attributes(node("QLinearConcat", inputs, kMicrosoft));
      return add_clamp(test_.output.dtype);
    }
    add_weights(false);
    append(inputs, triple("weights"));
    if (takes_matrix_) inputs.push_back(add_bias());
    if (!has_float_output) append(inputs, output);
    if (!is_fc() && test_.bias) inputs.push_back(add_bias());
    set_attributes(takes_matrix_ ? node("QGemm", inputs, kMicrosoft)
                                 : node(is_fc() ? "QLinearMatMul" : "QLinearConv", inputs));
    add_clamp(test_.output.dtype);
  }

  void qdq_form() {
    if (!form_.is_qdq())
      file_.notes.emplace_back("no integer operator takes this case, so it is in QDQ form");
    const bool is_matmul = form_.op == Form::Operator::matmul;
    takes_matrix_ = is_fc() && !is_matmul;
    add_inputs();
    std::vector<std::string> inputs;
    const auto dequantize = [&](const std::string& name, int64_t axis) {
      Node& converter = node("DequantizeLinear", triple(name));
      converter.integers["axis"] = axis;
      if (name == "weights" && test_.weights.block > 0)
        converter.integers["block_size"] = test_.weights.block;
      inputs.push_back(converter.output());
    };
    for (const std::string& name : graph_.inputs) {
      if (is_float(test_.input().dtype)) {
        inputs.push_back(name);
      } else {
        dequantize(name, 0);
      }
    }
    if (!test_.is_concat()) dequantize("weights", add_weights(false));
    if (test_.bias && is_float(test_.bias->dtype)) {
      inputs.push_back(add_bias());
    } else if (test_.bias) {
      dequantize(add_bias(), 0);
    }
    constexpr const char* kTypes[] = {"Gemm", "Conv", "ConvTranspose", "Concat"};
    if (is_matmul) {
      const std::string product = node("MatMul", {inputs[0], inputs[1]}).output();
      if (test_.bias) node("Add", {product, inputs[2]});
    } else {
      set_attributes(node(kTypes[static_cast<int>(test_.op)], inputs));
    }
    if (is_float(test_.output.dtype) && !test_.has_float_sums()) return;
    add_clamp(real_type());
    if (is_float(test_.output.dtype)) return;
    node("QuantizeLinear", {graph_.nodes.back().output(), "output_scale", "output_zero_point"});
  }

  const Case& test_;
  Form form_;
  Export& file_;
  Graph graph_;
  bool takes_matrix_ = false;  // Gemm and QGemm do.
};

}  // namespace

Export export_onnx(const Case& test) {
  Export file;
  begin_model(test, kFormat, file);
  file.bytes = Writer(without_group_parameters(test), file).write();
  return file;
}

}  // namespace quantcheck
