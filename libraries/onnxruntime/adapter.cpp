// ONNX Runtime's CPU operators, each as a model of one layer with constant weights and parameters.
#include <cmath>
#include <memory>

#include "libraries/onnxruntime/model.h"

namespace quantcheck::kernels {
namespace {

bool has_one_zero_point(const qc_tensor& t) {
  return std::count(t.zero_point, t.zero_point + t.qparam_count, t.zero_point[0]) == t.qparam_count;
}

bool is_row_major(const qc_tensor* input) {
  int64_t step = 1;
  for (int i = input->rank - 1; i >= 0; step *= input->shape[i--]) {
    if (input->shape[i] > 1 && input->strides[i] != step) return false;
  }
  return true;
}

// ONNX has no fused activation, so only a case that names its operator may have a Clip.
std::string operator_for(const qc_problem& p) {
  const bool is_clamped = has_lower_clamp(p) || has_upper_clamp(p);
  if (p.op == QC_CONV_TRANSPOSE || (is_clamped && !names_onnx(p)) || has_bias(p, QC_F32) ||
      names_qdq(p))
    return "";
  const int32_t type = p.output->dtype;
  if (p.op == QC_CONCAT) {
    const auto fits = [&](const qc_tensor* x) { return is_row_major(x) && x->dtype == type; };
    return is_8_bit(*p.output) && std::ranges::all_of(std::span(p.inputs, p.input_count), fits)
               ? "QLinearConcat"
               : "";
  }
  const bool is_fc = p.op == QC_FULLY_CONNECTED;
  if (!is_fc && !has_one_zero_point(*p.weights)) return "";
  if (type == QC_S32) {
    if (p.bias != nullptr || p.output->qparam_count > 0) return "";
    if (is_fc) return "MatMulInteger";
    return p.layout == QC_NCHW ? "ConvInteger" : "";
  }
  if (type != p.inputs[0]->dtype && (!is_fc || type != QC_F32)) return "";
  // Only the two above have kernels for these types.
  if (p.inputs[0]->dtype == QC_S8 && p.weights->dtype == QC_U8) return "";
  if (!is_fc) return "QLinearConv";
  return names_one_of(p, {"QLinearMatMul"}) ? "QLinearMatMul" : "QGemm";
}

// A QDQ form that the optimizer does not fuse is summed in float32, which only a real layer's
// tolerance has room for. So other cases are taken only where an integer operator is.
std::string qdq_operator_for(const qc_problem& p) {
  if (!is_8_bit(*p.output) ||
      (p.op != QC_CONCAT && p.op != QC_FULLY_CONNECTED && p.layout != QC_NCHW))
    return "";
  if (names_qdq(p)) {
    const auto fits = [](const qc_tensor* x) { return is_row_major(x) && is_8_bit(*x); };
    const bool has_axis =
        p.op != QC_CONV_TRANSPOSE || p.groups == 1 || p.weights->qparam_count == 1;
    return has_axis && std::ranges::all_of(std::span(p.inputs, p.input_count), fits)
               ? p.model_operator
               : "";
  }
  if (names_onnx(p) || operator_for(p).empty()) return "";
  if (p.op == QC_CONCAT) return "Concat";
  return p.op == QC_CONV ? "Conv" : "Gemm";
}

void add_weights(const qc_problem& p, const std::string& op, ModelBuilder& model) {
  const Layer layer(p);
  const std::vector<int16_t> values = unpack(*p.weights, layer.channels_first);
  const int64_t depth = layer.depth();
  const int64_t outputs = layer.outputs();
  if (op.find("MatMul") != std::string::npos) {
    return model.add_constant(p.weights->dtype, {depth, outputs},
                              [&](int64_t i) { return values[i % outputs * depth + i / outputs]; });
  }
  Dims dims = layer.per_axis(&Extent::kernel);
  const Dims pairs = layer.transposed ? Dims{layer.inputs(), layer.group_outputs}
                                      : Dims{outputs, layer.group_inputs};
  dims.insert(dims.begin(), pairs.begin(), pairs.end());
  const int64_t taps = layer.taps();
  model.add_constant(p.weights->dtype, dims, [&](int64_t i) {
    const int64_t first = i / taps / pairs[1];
    const int64_t second = i / taps % pairs[1];
    const int64_t output =
        layer.transposed ? first / layer.group_inputs * layer.group_outputs + second : first;
    const int64_t input = layer.transposed ? first % layer.group_inputs : second;
    return values[output * depth + i % taps * layer.group_inputs + input];
  });
}

void set_attributes(const qc_problem& p, const std::string& op, ModelBuilder& model) {
  if (p.op == QC_CONCAT) return model.set("axis", p.axis);
  if (op.ends_with("Gemm")) model.set("transB", 1);
  if (p.op == QC_FULLY_CONNECTED) return;
  const Layer layer(p);
  // A transposed conv's auto_pad also fixes the size of the output.
  const bool fills_strides = std::ranges::all_of(layer.used_axes(), [](const Extent& axis) {
    return axis.out == axis.in * axis.stride && axis.output_padding == 0;
  });
  // The library refuses SAME with a dilation, which only an ONNX model's own layer should meet.
  const bool may_name = p.model_version > 0 ? names_onnx(p) : !layer.is_dilated();
  if (p.padding != QC_PAD_EXPLICIT && may_name &&
      (!layer.transposed || (fills_strides && p.padding != QC_PAD_VALID))) {
    model.set("auto_pad", std::array{"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"}[p.padding]);
  } else {
    Dims pads = layer.per_axis(&Extent::pad_begin);
    for (const Extent& axis : layer.used_axes()) pads.push_back(axis.pad_end);
    model.set("pads", pads);
  }
  model.set("strides", layer.per_axis(&Extent::stride));
  model.set("dilations", layer.per_axis(&Extent::dilation));
  model.set("group", layer.groups);
  if (layer.transposed) model.set("output_padding", layer.per_axis(&Extent::output_padding));
  if (!layer.channels_first) model.set("channels_last", 1);
}

void add_integer_form(const qc_problem& p, const std::string& op, ModelBuilder& model) {
  if (p.op == QC_CONCAT) model.add_parameters(*p.output);
  for (const qc_tensor* input : std::span(p.inputs, p.input_count)) {
    model.add_input(p, *input, input->dtype);
    if (!op.ends_with("Integer")) model.add_parameters(*input);
  }
  if (p.op != QC_CONCAT) add_weights(p, op, model);
  if (op.ends_with("Integer")) {
    model.add_zero_point(*p.inputs[0]);
    model.add_zero_point(*p.weights, op == "ConvInteger");
  } else if (p.op != QC_CONCAT) {
    model.add_parameters(*p.weights);
    if (op == "QGemm") add_bias(p, model);
    if (p.output->dtype != QC_F32) model.add_parameters(*p.output);
    if (op == "QLinearConv") add_bias(p, model);
  }
  set_attributes(p, op, model);
  const bool is_nhwc = p.op == QC_CONV && p.layout == QC_NHWC;
  const std::string result = model.add_node(op, is_nhwc || op == "QGemm" || p.op == QC_CONCAT);
  if (has_lower_clamp(p) || has_upper_clamp(p))
    add_clip(result, p.output->dtype, {1.0 * p.output_min, 1.0 * p.output_max}, model);
}

// The optimizer looks for the pair, as it is between the layers of a model.
std::string add_quantize_pair(const qc_tensor& tensor, ModelBuilder& model) {
  model.add_parameters(tensor);
  model.add_result(model.add_node("QuantizeLinear"));
  model.add_parameters(tensor);
  return model.add_node("DequantizeLinear");
}

std::string add_qdq_bias(const qc_problem& p, ModelBuilder& model) {
  add_bias(p, model);
  if (has_bias(p, QC_F32)) return model.take_input();
  const std::vector<float> scales = channel_scales(p);
  model.add_constant(QC_F32, p.weights->qparam_count > 1 ? shape_of(*p.bias) : Dims{},
                     [&](int64_t c) { return scales[c] * scale_of(*p.inputs[0]); });
  model.set("axis", int64_t{0});
  return model.add_node("DequantizeLinear");
}

void add_qdq_form(const qc_problem& p, const std::string& op, ModelBuilder& model) {
  std::vector<std::string> operands;
  for (const qc_tensor* input : std::span(p.inputs, p.input_count)) {
    model.add_input(p, *input, QC_F32);
    operands.push_back(add_quantize_pair(*input, model));
  }
  if (p.op != QC_CONCAT) {
    add_weights(p, op, model);
    model.add_parameters(*p.weights);
    model.set("axis", int64_t{op == "MatMul" || op == "ConvTranspose"});
    operands.push_back(model.add_node("DequantizeLinear"));
  }
  const std::string bias = p.bias != nullptr ? add_qdq_bias(p, model) : "";
  if (p.bias != nullptr && op != "MatMul") operands.push_back(bias);
  for (const std::string& name : operands) model.add_result(name);
  set_attributes(p, op, model);
  std::string result = model.add_node(op);
  if (p.bias != nullptr && op == "MatMul") {
    for (const std::string& name : {result, bias}) model.add_result(name);
    result = model.add_node("Add");
  }
  const auto real = [&](int32_t stored) {
    return double{scale_of(*p.output)} * (stored - zero_point_of(*p.output));
  };
  if (p.activation == QC_ACT_RELU) {
    model.add_result(result);
    result = model.add_node("Relu");
  } else if (p.activation != QC_ACT_UNNAMED) {
    const bool is_relu6 = p.activation == QC_ACT_RELU6;
    result = add_clip(result, QC_F32, {is_relu6 ? 0.0 : -1.0, is_relu6 ? 6.0 : 1.0}, model);
  } else if (has_lower_clamp(p) || has_upper_clamp(p)) {
    result = add_clip(result, QC_F32, {real(p.output_min), real(p.output_max)}, model);
  }
  model.add_result(result);
  add_quantize_pair(*p.output, model);
}

// The QDQ model reads and writes real values.
void run_qdq_session(Ort::Session& session, qc_problem p) {
  std::vector<qc_tensor> tensors;
  for (const qc_tensor* input : std::span(p.inputs, p.input_count)) tensors.push_back(*input);
  const qc_tensor output = tensors.emplace_back(*p.output);
  std::vector<std::vector<float>> reals(tensors.size());
  std::vector<const qc_tensor*> pointers;
  for (size_t t = 0; t < tensors.size(); ++t) {
    qc_tensor& tensor = tensors[t];
    for (int64_t i = 0; i < element_count(tensor); ++i)
      reals[t].push_back(static_cast<float>(load(tensor, i) - zero_point_of(tensor)) *
                         scale_of(tensor));
    tensor.dtype = QC_F32;
    tensor.data = reals[t].data();
    pointers.push_back(&tensor);
  }
  p.inputs = pointers.data();
  p.output = pointers.back();
  run_session(session, p);
  for (int64_t i = 0; i < element_count(output); ++i)
    store(output, i, std::round(reals.back()[i] / scale_of(output)) + zero_point_of(output));
}

Run prepare(const qc_problem& first, bool is_qdq) {
  const std::string op = is_qdq ? qdq_operator_for(first) : operator_for(first);
  ModelBuilder model;
  (is_qdq ? add_qdq_form : add_integer_form)(first, op, model);
  return [is_qdq, session = std::make_shared<Ort::Session>(model.start(first, is_qdq))](
             const qc_problem& p) {
    is_qdq ? run_qdq_session(*session, p) : run_session(*session, p);
  };
}

// Each of these has a contract of its own.
std::string variant_for(const qc_problem& p) {
  if (p.op == QC_CONCAT) return "concat";
  std::string types = std::string(p.inputs[0]->dtype == QC_U8 ? "u8" : "s8") +
                      (p.weights->dtype == QC_U8 ? "u8" : "s8");
  const Layer layer(p);
  const bool is_depthwise =
      operator_for(p) == "QLinearConv" && layer.is_depthwise() && layer.groups > 1;
  return types == "u8s8" && is_depthwise ? types + "-depthwise" : types;
}

}  // namespace

std::vector<Kernel> list_kernels() {
  constexpr uint32_t kFlags = QC_REUSE_ACROSS_SHAPES | QC_RUNS_ONNX_MODELS;
  std::vector<Kernel> all;
  for (const std::string variant : {"u8u8", "u8s8", "u8s8-depthwise", "s8s8", "s8u8", "concat"}) {
    all.push_back(
        {.name = "onnxruntime/" + variant,
         .rounding = QC_ROUND_F32_HALF_EVEN,
         .saturation = variant == "u8s8" ? QC_SATURATES_ADJACENT_PAIRS : QC_SATURATES_NEVER,
         .flags = kFlags,
         .version = Ort::GetVersionString(),
         .isa = best_isa(),
         .select =
             [=](const qc_problem& p) { return variant_for(p) == variant ? operator_for(p) : ""; },
         .prepare = [](const qc_problem& p) { return prepare(p, false); }});
  }
  // On x86 the optimizer turns s8 activations into u8, so those saturate too.
  all.push_back({.name = "onnxruntime/qdq",
                 .saturation = QC_SATURATES_ADJACENT_PAIRS,
                 .flags = kFlags,
                 .version = Ort::GetVersionString(),
                 .isa = best_isa(),
                 .select = qdq_operator_for,
                 .prepare = [](const qc_problem& p) { return prepare(p, true); }});
  std::ranges::move(float_input_kernels(), std::back_inserter(all));
  return all;
}

}  // namespace quantcheck::kernels
