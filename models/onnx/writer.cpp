#include "models/onnx/writer.h"

#include <bit>
#include <cmath>

#include "models/onnx/builder.h"
#include "oracle/contract.h"
#include "oracle/formats/formats.h"

namespace quantcheck {
namespace {

using namespace onnx_file;

constexpr std::string_view kFormat = "ONNX";

bool has_nbits_operator(const Case& test, const Form& form) {
  const auto block = static_cast<uint64_t>(test.weights.block);
  if (form.op == Form::Operator::matmul_nbits) return true;
  if (block < 16 || !std::has_single_bit(block) || !is_float(test.input().dtype)) return false;
  return test.quantizer != Quantizer::none || !form.is_qdq();
}

bool has_quantized_operator(const Case& test) {
  if (!is_static_8_bit(test)) return false;
  const DType type = test.output.dtype;
  const auto has_type = [&](const Tensor& input) { return input.dtype == type; };
  if (is_concat(test)) return std::ranges::all_of(test.inputs, has_type);
  if (test.op == Op::conv_transpose || test.has_bias(DType::f32)) return false;
  if (test.input().dtype == DType::s8 && test.weights.dtype == DType::u8) return false;
  if (!is_conv(test)) return has_type(test.input()) || type == DType::f32;
  return has_type(test.input()) && are_all_equal(test.weights.zero_point);
}

class OnnxWriter : GraphBuilder {
 public:
  OnnxWriter(Case test, const OnnxOptions& options)
      : GraphBuilder(begin_model(test, kFormat)),
        test_(without_group_parameters(std::move(test))),
        options_(options),
        form_(form_of(test_)) {
    graph_.opset = is_layer_of(test_, Format::onnx) ? std::max<int64_t>(form_.version, graph_.opset)
                                                    : options.opset;
    if (options.op != form_.op && Form{options.op}.is_qdq())
      file_.notes.emplace_back("no integer operator takes this case, so it is in QDQ form");
    form_.op = options.op;
  }

  Export write() {
    const Output& output = test_.output;
    require_part(output.dtype != DType::s32 || output.is_accumulator(), kFormat,
                 "an s32 output with a scale");
    if (is_conv(test_) && test_.layout == Layout::nhwc && !stays_nhwc())
      file_.notes.emplace_back("the tensors are now NCHW");
    require_float_types();
    if (is_quantized(output.dtype))
      parameters("output", {output.dtype, {}, {*output.scale}, {output.zero_point}});
    const bool is_dynamic = test_.quantizer != Quantizer::none;
    if (test_.op == Op::conv && !are_all_equal(test_.weights.zero_point) &&
        (is_dynamic || is_static_8_bit(test_))) {
      file_.notes.push_back(fmt::format(
          "ONNX Runtime has no integer conv with a weight zero point per channel; {}",
          output.is_accumulator() || is_dynamic ? "it cannot run this model"
                                                : "it runs the QDQ form with ORT_DISABLE_ALL"));
    }
    if (output.is_accumulator()) {
      integer_form();
    } else if (form_.op == Form::Operator::matmul_nbits) {
      nbits_form();
    } else if (is_dynamic) {
      dynamic_form();
    } else if (form_.is_qdq()) {
      qdq_form();
    } else {
      quantized_form();
    }
    graph_.nodes.back().outputs = graph_.outputs = {"output"};
    declare("output", output.dtype, output_shape(test_));
    file_.bytes = serialize(graph_);
    return std::move(file_);
  }

 private:
  bool is_fc() const { return test_.op == Op::fully_connected; }
  bool takes_matrix() const {
    return form_.op == Form::Operator::gemm || form_.op == Form::Operator::qgemm;
  }
  bool has_float_ends() const { return options_.is_for_adapter && form_.is_qdq(); }
  bool stays_nhwc() const {
    return options_.is_for_adapter && is_conv(test_) && test_.layout == Layout::nhwc;
  }

  // Returns the float type in which the operators compute.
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

  // Gives an input or the output of the graph its type and shape.
  void declare(const std::string& name, DType type, Shape shape) {
    if (is_conv(test_) && !stays_nhwc())
      std::rotate(shape.begin() + 1, shape.end() - 1, shape.end());
    if (takes_matrix()) shape = {element_count({shape.begin(), shape.end() - 1}), shape.back()};
    if (options_.is_for_adapter) std::ranges::fill(shape, kUnknown);
    graph_.values[name] = {has_float_ends() ? kFloat : code_of(type), shape};
  }

  void parameters(const std::string& name, const Tensor& t) {
    const auto shape = [&](const auto& list) {
      if (t.block > 0) {
        const int64_t channels = test_.output_channels();
        const int64_t blocks = test_.weights.blocks_per_row();
        return takes_matrix() ? Shape{channels, blocks} : Shape{blocks, channels};
      }
      return list.size() == 1 ? Shape{} : Shape{std::ssize(list)};
    };
    if (t.block > 0 || bits_of(t.dtype) == 4 || t.dtype == DType::s16 || is_half(real_type()))
      graph_.opset = std::max<int64_t>(graph_.opset, 21);
    if (bits_of(t.dtype) == 2) graph_.opset = std::max<int64_t>(graph_.opset, 25);
    graph_.annotations[name] = {
        constant(name + "_scale", real_type(), shape(t.scale), {t.scale.begin(), t.scale.end()}),
        constant(name + "_zero_point", t.dtype, shape(t.zero_point),
                 {t.zero_point.begin(), t.zero_point.end()})};
  }

  void add_inputs() {
    if (takes_matrix() && test_.input().shape.size() != 2)
      file_.notes.emplace_back("the input is now a matrix");
    for (const Tensor& input : test_.inputs) {
      require_part(input.dtype != DType::s32, kFormat, "an s32 input");
      const std::string name = input_name(test_, graph_.inputs.size());
      graph_.inputs.push_back(name);
      declare(name, input.dtype, input.shape);
      if (!is_float(input.dtype)) parameters(name, input);
    }
  }

  // A transposed conv's weights have no axis of all output channels. This finds an axis along which
  // the parameters can be listed, shortens them to it, and returns that axis.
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

  // Returns the axis along which the weights' parameters vary.
  int64_t add_weights(bool one_zero_point) {
    require_part(test_.weights.offset.empty(), kFormat,
                 "weights.offset, except as the float zero points of MatMulNBits");
    Tensor weights = channels_first_weights(test_);
    const int64_t axis = test_.op == Op::conv_transpose ? fit_transposed_parameters(weights) : 0;
    if (is_fc() && !takes_matrix()) {
      std::ranges::reverse(weights.shape);
      weights.data = transposed(weights.data, test_.output_channels());
      if (weights.block > 0) {
        weights.scale = transposed(weights.scale, test_.output_channels());
        weights.zero_point = transposed(weights.zero_point, test_.output_channels());
      }
    }
    if (one_zero_point && are_all_equal(weights.zero_point)) weights.zero_point.resize(1);
    graph_.constants["weights"] = {code_of(weights.dtype), weights.shape,
                                   bytes_of_codes(weights.dtype, weights.data)};
    parameters("weights", weights);
    if (weights.block > 0) return takes_matrix() ? 1 : 0;
    return is_fc() && !takes_matrix() ? 1 : axis;
  }

  std::string add_bias() {
    if (!test_.bias) return "";
    const DType type = is_float(test_.bias->dtype) ? real_type() : DType::s32;
    for (const double value : test_.bias->data)
      require_part(is_value_of(type, value), kFormat, "the bias {}: it takes s32", value);
    // Only the QDQ form reads the bias's parameters, and ONNX Runtime warns of an unused constant.
    if (type == DType::s32 && form_.is_qdq()) parameters("bias", bias_parameters(test_, type));
    return constant("bias", type, {test_.output_channels()}, test_.bias->data);
  }

  // True if auto_pad can stand for the pads.
  bool names_padding(const Geometry& geometry) const {
    if (form_.padding == Form::Padding::explicit_pads) return false;
    for (int i = 0; i < geometry.rank; ++i) {
      const Axis& axis = geometry.axes[i];
      // ONNX Runtime refuses SAME with a dilation, which only a model's own layer should meet.
      if (axis.dilation > 1 && form_.version == 0) return false;
      // A transposed conv's auto_pad also fixes its output's size, at input size x stride.
      if (test_.op == Op::conv_transpose &&
          (form_.padding == Form::Padding::valid || axis.output_padding > 0 ||
           geometry.output_size(i) != axis.size * axis.stride))
        return false;
    }
    return form_.version == 0 || is_layer_of(test_, Format::onnx);
  }

  // Adds the layer's own operator, with its attributes.
  void add_layer(std::vector<std::string> inputs) {
    const bool is_contributed = stays_nhwc() || form_.op == Form::Operator::qgemm ||
                                form_.op == Form::Operator::qlinear_concat;
    Node& op =
        node(std::string(name_of(form_.op)), std::move(inputs), is_contributed ? kMicrosoft : "");
    if (stays_nhwc()) op.integers["channels_last"] = 1;
    if (is_concat(test_)) op.integers["axis"] = test_.axis;
    if (takes_matrix()) op.integers["transB"] = 1;
    if (!is_conv(test_)) return;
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
    if (!names_padding(geometry)) return;
    op.lists.erase("pads");
    op.texts["auto_pad"] = kAutoPads[static_cast<size_t>(form_.padding)];
  }

  // Adds a constant of packed codes. Each channel's row is padded to `length` codes, which must
  // fill whole bytes.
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
      if (are_all_equal(w.zero_point) && w.zero_point[0] == middle(w.dtype)) return "";
      const auto bytes = static_cast<int64_t>(packed_size(w.dtype, w.blocks_per_row()));
      return packed_rows(name, w.dtype, w.zero_point, bytes * 8 / bits_of(w.dtype),
                         {w.shape[0], bytes});
    }
    std::vector<double> zeros;
    for (size_t i = 0; i < w.scale.size(); ++i) {
      const double code = w.zero_point[i] - lowest(w.dtype);
      zeros.push_back(round_to(real_type(), code - double{w.offset[i]} / w.scale[i]));
      require_part(
          options_.is_for_adapter || std::fma(code - zeros.back(), w.scale[i], -w.offset[i]) == 0,
          kFormat, "weights.offset {}: no {} zero point gives it", w.offset[i],
          name_of(real_type()));
    }
    return constant(name, real_type(), {w.shape[0], w.blocks_per_row()}, zeros);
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
    const int64_t blocks = w.blocks_per_row();
    std::vector<std::string> inputs{"input",
                                    packed_rows("weights", w.dtype, w.data, blocks * w.block,
                                                {w.shape[0], blocks, w.block * bits / 8}),
                                    constant("weights_scale", real_type(), {w.shape[0], blocks},
                                             {w.scale.begin(), w.scale.end()}),
                                    add_nbits_zero_points(),
                                    "",
                                    add_bias()};
    while (inputs.back().empty()) inputs.pop_back();
    const int64_t level = options_.accuracy_level.value_or(quantizes ? 4 : 0);
    node("MatMulNBits", inputs, kMicrosoft).integers = {{"K", w.shape[1]},
                                                        {"N", w.shape[0]},
                                                        {"bits", bits},
                                                        {"block_size", w.block},
                                                        {"accuracy_level", level}};
    add_clamp(test_.output, form_.activation, real_type());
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
      return add_clamp(test_.output, form_.activation, DType::f32);
    }
    // A dynamic conv has the nodes that ONNX Runtime's quantize_dynamic writes.
    Shape per_channel(test_.windows.size() + 1, 1);
    per_channel[0] = test_.output_channels();
    if (w.scale.size() > 1) graph_.constants["weights_scale"].shape = per_channel;
    node("DynamicQuantizeLinear", {"input"}).outputs = triple("codes");
    const std::string unit = node("Mul", {"codes_scale", "weights_scale"}).output();
    add_layer({"codes", "weights", "codes_zero_point", "weights_zero_point"});
    node("Cast", {last_result()}).integers["to"] = kFloat;
    node("Mul", {last_result(), unit});
    if (test_.bias) {
      node("Add", {last_result(), add_bias()});
      graph_.constants["bias"].shape = per_channel;
    }
    add_clamp(test_.output, form_.activation, DType::f32);
  }

  void integer_form() {
    require_static_8_bit(test_, "ONNX, with an s32 output,");
    require_part(test_.op != Op::conv_transpose, kFormat,
                 "the s32 accumulators of a transposed conv");
    require_part(!test_.bias, kFormat,
                 "a bias with an s32 output: its integer operators take none");
    add_inputs();
    add_weights(!is_fc());
    add_layer({"input", "weights", "input_zero_point", "weights_zero_point"});
    add_clamp(test_.output, form_.activation, DType::s32);
  }

  void quantized_form() {
    add_inputs();
    const std::vector<std::string> output{"output_scale", "output_zero_point"};
    std::vector<std::string> inputs = is_concat(test_) ? output : std::vector<std::string>();
    for (const std::string& name : graph_.inputs) append(inputs, triple(name));
    if (!is_concat(test_)) {
      add_weights(false);
      append(inputs, triple("weights"));
      if (takes_matrix()) inputs.push_back(add_bias());
      if (test_.output.dtype != DType::f32) append(inputs, output);
      if (!is_fc() && test_.bias) inputs.push_back(add_bias());
    }
    add_layer(inputs);
    add_clamp(test_.output, form_.activation, test_.output.dtype);
  }

  void qdq_form() {
    add_inputs();
    std::vector<std::string> inputs;
    const auto dequantize = [&](const std::string& value, const std::string& name, int64_t axis) {
      Node& converter = convert("DequantizeLinear", value, name);
      converter.integers["axis"] = axis;
      if (name == "weights" && test_.weights.block > 0)
        converter.integers["block_size"] = test_.weights.block;
      return converter.output();
    };
    for (const std::string& name : graph_.inputs) {
      const std::string codes =
          has_float_ends() ? convert("QuantizeLinear", name, name).output() : name;
      inputs.push_back(is_float(test_.input().dtype) ? name : dequantize(codes, name, 0));
    }
    if (!is_concat(test_)) inputs.push_back(dequantize("weights", "weights", add_weights(false)));
    if (test_.bias)
      inputs.push_back(is_float(test_.bias->dtype) ? add_bias()
                                                   : dequantize(add_bias(), "bias", 0));
    if (form_.op == Form::Operator::matmul && test_.bias) {
      add_layer({inputs[0], inputs[1]});
      node("Add", {last_result(), inputs[2]});
    } else {
      add_layer(inputs);
    }
    if (is_float(test_.output.dtype) && !test_.has_float_sums()) return;
    add_clamp(test_.output, form_.activation, real_type());
    if (is_float(test_.output.dtype)) return;
    convert("QuantizeLinear", last_result(), "output");
    if (has_float_ends()) convert("DequantizeLinear", last_result(), "output");
  }

  Case test_;
  OnnxOptions options_;
  Form form_;  // Its operator is the one that is written.
};

}  // namespace

Form::Operator onnx_operator_for(const Case& test) {
  using enum Form::Operator;
  require_plain_codes(test, kFormat);
  const Form form = form_of(test);
  if (test.output.is_accumulator()) return is_conv(test) ? conv_integer : matmul_integer;
  if (has_nbits_operator(test, form)) return matmul_nbits;
  if (test.quantizer != Quantizer::none)
    return is_conv(test) ? conv_integer : dynamic_quantize_matmul;
  if (form.is_qdq()) return form.op;
  const bool is_quantized = has_quantized_operator(test);
  if (is_concat(test)) return is_quantized ? qlinear_concat : concat;
  if (test.op == Op::conv_transpose) return conv_transpose;
  if (test.op == Op::conv) return is_quantized ? qlinear_conv : conv;
  if (!is_quantized) return gemm;
  return test.bias || test.output.dtype == DType::f32 || form.op == qgemm ? qgemm : qlinear_matmul;
}

Export write_onnx(Case test, const OnnxOptions& options) {
  return OnnxWriter(std::move(test), options).write();
}

Export export_onnx(const Case& test, std::string_view kernel) {
  if (is_further_operator(test.op)) return write_onnx_operator(test, onnx_style_for(kernel));
  return write_onnx(test, {onnx_operator_for(test)});
}

}  // namespace quantcheck
