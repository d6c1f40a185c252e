// ONNX Runtime's CPU operators, each as a model of one node with constant weights and parameters.
#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <memory>

#include "kernels/adapter.h"
#include "kernels/layer.h"

namespace quantcheck::kernels {
namespace {

using Dims = std::vector<int64_t>;

ONNXTensorElementDataType element_type(int32_t dtype) {
  return std::array{ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8,
                    ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32,
                    ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT}[dtype];
}

// QGemm takes a matrix, so the leading dimensions of an FC are joined.
Dims dims_of(const qc_problem& p, const qc_tensor& tensor) {
  if (p.op != QC_FULLY_CONNECTED) return shape_of(tensor);
  return {Layer(p).batch, tensor.shape[tensor.rank - 1]};
}

class OneNodeModel {
 public:
  void add_input(const qc_problem& p, const qc_tensor& tensor) {
    node_inputs_.push_back("x" + std::to_string(inputs_.size()));
    inputs_.push_back(describe(node_inputs_.back(), p, tensor));
  }

  void skip_input() { node_inputs_.emplace_back(); }

  // `value(i)` gives each element.
  void add_constant(int32_t dtype, const Dims& dims, const std::function<double(int64_t)>& value) {
    const Ort::AllocatorWithDefaultOptions allocator;
    Ort::Value constant =
        Ort::Value::CreateTensor(allocator, dims.data(), dims.size(), element_type(dtype));
    const qc_tensor view{.dtype = dtype, .data = constant.GetTensorMutableRawData()};
    const auto count = static_cast<int64_t>(constant.GetTensorTypeAndShapeInfo().GetElementCount());
    for (int64_t i = 0; i < count; ++i) store(view, i, value(i));
    node_inputs_.push_back("c" + std::to_string(node_inputs_.size()));
    graph_.AddInitializer(node_inputs_.back(), constant, false);
  }

  void add_scale(const qc_tensor& t) {
    add_constant(QC_F32, parameter_dims(t), [&](int64_t i) {
      return t.scale[i * t.qparam_count / std::max<int64_t>(t.shape[0], 1)];
    });
  }

  void add_zero_point(const qc_tensor& t, bool single = false) {
    add_constant(t.dtype, single ? Dims{} : parameter_dims(t), [&](int64_t i) {
      return t.zero_point[i * t.qparam_count / std::max<int64_t>(t.shape[0], 1)];
    });
  }

  void add_parameters(const qc_tensor& tensor) {
    add_scale(tensor);
    add_zero_point(tensor);
  }

  void set(const char* name, int64_t value) {
    attributes_.emplace_back(name, &value, 1, ORT_OP_ATTR_INT);
  }
  void set(const char* name, const Dims& values) {
    attributes_.emplace_back(name, values.data(), static_cast<int>(values.size()),
                             ORT_OP_ATTR_INTS);
  }

  Ort::Session start(const qc_problem& p, const std::string& op, bool is_contributed) {
    static const Ort::Env environment(ORT_LOGGING_LEVEL_FATAL);
    std::vector<Ort::ValueInfo> outputs;
    outputs.push_back(describe("y", p, *p.output));
    graph_.SetInputs(inputs_);
    graph_.SetOutputs(outputs);
    Ort::Node node(op, is_contributed ? "com.microsoft" : "", "node", node_inputs_, {"y"},
                   attributes_);
    graph_.AddNode(node);
    Ort::Model model({{"", 21}, {"com.microsoft", 1}});
    model.AddGraph(graph_);
    Ort::SessionOptions options;
    options.SetIntraOpNumThreads(p.threads);
    options.AddConfigEntry("session.intra_op.allow_spinning", "0");
    // The optimizer would rewrite the layout, and the arena would hide damage to scratch memory.
    options.SetGraphOptimizationLevel(ORT_DISABLE_ALL);
    options.DisableCpuMemArena();
    return {environment, model, options};
  }

 private:
  static Dims parameter_dims(const qc_tensor& t) {
    return t.qparam_count > 1 ? Dims{t.shape[0]} : Dims{};
  }

  // Every dimension is left open, so that one session serves other shapes.
  static Ort::ValueInfo describe(const std::string& name, const qc_problem& p,
                                 const qc_tensor& tensor) {
    const Ort::TensorTypeAndShapeInfo info(element_type(tensor.dtype),
                                           Dims(dims_of(p, tensor).size(), -1));
    return Ort::ValueInfo(name, Ort::TypeInfo::CreateTensorInfo(info.GetConst()).GetConst());
  }

  Ort::Graph graph_;
  std::vector<Ort::ValueInfo> inputs_;
  std::vector<std::string> node_inputs_;
  std::vector<Ort::OpAttr> attributes_;
};

bool has_one_zero_point(const qc_tensor& t) {
  return std::count(t.zero_point, t.zero_point + t.qparam_count, t.zero_point[0]) == t.qparam_count;
}

std::string operator_for(const qc_problem& p) {
  if (p.op == QC_CONV_TRANSPOSE || has_lower_clamp(p) || has_upper_clamp(p) || has_bias(p, QC_F32))
    return "";
  const int32_t type = p.output->dtype;
  if (p.op == QC_CONCAT) {
    const auto fits = [&](const qc_tensor* input) {
      int64_t step = 1;
      for (int i = input->rank - 1; i >= 0; step *= input->shape[i--]) {
        if (input->shape[i] > 1 && input->strides[i] != step) return false;
      }
      return input->dtype == type;
    };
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
  if (is_fc) return type == QC_F32 || type == p.inputs[0]->dtype ? "QGemm" : "";
  return type == p.inputs[0]->dtype ? "QLinearConv" : "";
}

void add_weights(const qc_problem& p, const std::string& op, OneNodeModel& model) {
  const Layer layer(p);
  const std::vector<int16_t> values = unpack(*p.weights, layer.channels_first);
  const int64_t depth = layer.depth();
  const int64_t outputs = layer.outputs();
  if (op == "MatMulInteger") {
    return model.add_constant(p.weights->dtype, {depth, outputs},
                              [&](int64_t i) { return values[i % outputs * depth + i / outputs]; });
  }
  Dims dims = layer.per_axis(&Extent::kernel);
  dims.insert(dims.begin(), {outputs, layer.group_inputs});
  const int64_t taps = layer.taps();
  model.add_constant(p.weights->dtype, dims, [&](int64_t i) {
    return values[i / depth * depth + i % taps * layer.group_inputs + i % depth / taps];
  });
}

void add_layer(const qc_problem& p, const std::string& op, OneNodeModel& model) {
  const auto add_bias = [&] {
    if (p.bias == nullptr) return model.skip_input();
    model.add_constant(QC_S32, shape_of(*p.bias), [&](int64_t c) { return load(*p.bias, c); });
  };
  model.add_input(p, *p.inputs[0]);
  if (op.ends_with("Integer")) {
    add_weights(p, op, model);
    model.add_zero_point(*p.inputs[0]);
    model.add_zero_point(*p.weights, op == "ConvInteger");
  } else {
    model.add_parameters(*p.inputs[0]);
    add_weights(p, op, model);
    model.add_parameters(*p.weights);
    if (op == "QGemm") add_bias();
    if (p.output->dtype != QC_F32) model.add_parameters(*p.output);
    if (op == "QLinearConv") add_bias();
  }
  if (op == "QGemm") model.set("transB", 1);
  if (p.op != QC_CONV) return;
  const Layer layer(p);
  Dims pads = layer.per_axis(&Extent::pad_begin);
  for (const Extent& axis : layer.used_axes()) pads.push_back(axis.pad_end);
  model.set("pads", pads);
  model.set("strides", layer.per_axis(&Extent::stride));
  model.set("dilations", layer.per_axis(&Extent::dilation));
  model.set("group", layer.groups);
  if (!layer.channels_first) model.set("channels_last", 1);
}

void run_session(Ort::Session& session, const qc_problem& p) {
  static const Ort::MemoryInfo memory =
      Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
  const auto view = [&](const qc_tensor& tensor) {
    const Dims dims = dims_of(p, tensor);
    return Ort::Value::CreateTensor(memory, tensor.data, byte_count(tensor), dims.data(),
                                    dims.size(), element_type(tensor.dtype));
  };
  Ort::IoBinding binding(session);
  for (int i = 0; i < p.input_count; ++i)
    binding.BindInput(("x" + std::to_string(i)).c_str(), view(*p.inputs[i]));
  binding.BindOutput("y", view(*p.output));
  session.Run(Ort::RunOptions(), binding);
}

Run prepare(const qc_problem& first) {
  const std::string op = operator_for(first);
  OneNodeModel model;
  if (first.op == QC_CONCAT) {
    model.add_parameters(*first.output);
    for (const qc_tensor* input : std::span(first.inputs, first.input_count)) {
      model.add_input(first, *input);
      model.add_parameters(*input);
    }
    model.set("axis", first.axis);
  } else {
    add_layer(first, op, model);
  }
  const bool is_contributed = first.op == QC_CONV ? first.layout == QC_NHWC : op != "MatMulInteger";
  try {
    return [session = std::make_shared<Ort::Session>(model.start(first, op, is_contributed))](
               const qc_problem& p) { run_session(*session, p); };
  } catch (const Ort::Exception& error) {
    if (error.GetOrtErrorCode() == ORT_NOT_IMPLEMENTED)
      throw Unsupported("the library has no " + op + " for these types");
    throw;
  }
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

// The library has no way to cap its instruction set.
std::string best_isa() {
  for (const char* isa : {"amx", "avx512-vnni", "avx2-vnni", "avx512", "avx2", "sse41"}) {
    if (missing_isa(isa).empty()) return isa;
  }
  return "sse2";
}

}  // namespace

std::vector<Kernel> list_kernels() {
  std::vector<Kernel> all;
  for (const std::string variant : {"u8u8", "u8s8", "u8s8-depthwise", "s8s8", "concat"}) {
    all.push_back(
        {.name = "onnxruntime/" + variant,
         .rounding = QC_ROUND_F32_HALF_EVEN,
         .saturation = variant == "u8s8" ? QC_SATURATES_ADJACENT_PAIRS : QC_SATURATES_NEVER,
         .flags = QC_REUSE_ACROSS_SHAPES,
         .version = Ort::GetVersionString(),
         .isa = best_isa(),
         .select =
             [=](const qc_problem& p) { return variant_for(p) == variant ? operator_for(p) : ""; },
         .prepare = prepare});
  }
  return all;
}

}  // namespace quantcheck::kernels
