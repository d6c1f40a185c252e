// Builds a small ONNX model in memory, and starts a session on it.
#pragma once

#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "kernels/adapter.h"
#include "kernels/layer.h"

namespace quantcheck::kernels {

using Dims = std::vector<int64_t>;

inline constexpr int kNewestOpset = 25;

inline ONNXTensorElementDataType element_type(int32_t dtype) {
  if (dtype == QC_F16) return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16;
  return std::array{ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8,
                    ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32,
                    ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT}[dtype];
}

// Gemm takes a matrix, so the leading dimensions of an FC are joined, unless a matmul is named.
inline Dims dims_of(const qc_problem& p, const qc_tensor& tensor) {
  if (p.op != QC_FULLY_CONNECTED || std::strstr(p.model_operator, "MatMul") != nullptr)
    return shape_of(tensor);
  return {Layer(p).batch, tensor.shape[tensor.rank - 1]};
}

inline bool names_one_of(const qc_problem& p, std::initializer_list<std::string_view> operators) {
  return std::ranges::count(operators, std::string_view(p.model_operator)) > 0;
}

inline bool names_qdq(const qc_problem& p) {
  return names_one_of(p, {"Conv", "ConvTranspose", "Gemm", "MatMul", "Concat"});
}

inline bool names_onnx(const qc_problem& p) {
  return names_qdq(p) ||
         names_one_of(p, {"QLinearConv", "QLinearMatMul", "QGemm", "QLinearConcat", "ConvInteger",
                          "MatMulInteger", "MatMulNBits", "DynamicQuantizeMatMul"});
}

// Collects one node's inputs and attributes at a time.
class ModelBuilder {
 public:
  void add_input(const qc_problem& p, const qc_tensor& tensor, int32_t dtype) {
    node_inputs_.push_back("x" + std::to_string(inputs_.size()));
    inputs_.push_back(describe(node_inputs_.back(), p, tensor, dtype));
  }

  void add_result(const std::string& name) { node_inputs_.push_back(name); }
  void skip_input() { node_inputs_.emplace_back(); }
  // The only input so far, which is then no node's.
  std::string take_input() { return std::exchange(node_inputs_, {}).at(0); }

  // `value(i)` gives each element.
  void add_constant(int32_t dtype, const Dims& dims, const std::function<double(int64_t)>& value) {
    const Ort::AllocatorWithDefaultOptions allocator;
    Ort::Value constant =
        Ort::Value::CreateTensor(allocator, dims.data(), dims.size(), element_type(dtype));
    const qc_tensor view{.dtype = dtype, .data = constant.GetTensorMutableRawData()};
    const auto count = static_cast<int64_t>(constant.GetTensorTypeAndShapeInfo().GetElementCount());
    for (int64_t i = 0; i < count; ++i) {
      if (dtype == QC_F16) {
        static_cast<uint16_t*>(view.data)[i] =
            qc_float_to_half(dtype, static_cast<float>(value(i)));
      } else {
        store(view, i, value(i));
      }
    }
    node_inputs_.push_back("c" + std::to_string(names_++));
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

  void set(const char* name, std::string_view text) {
    attributes_.emplace_back(name, text.data(), static_cast<int>(text.size()), ORT_OP_ATTR_STRING);
  }

  // Gives the name of its result.
  std::string add_node(const std::string& op, bool is_contributed = false) {
    result_ = "y" + std::to_string(names_++);
    Ort::Node node(op, is_contributed ? "com.microsoft" : "", result_, node_inputs_, {result_},
                   attributes_);
    graph_.AddNode(node);
    node_inputs_.clear();
    attributes_.clear();
    return result_;
  }

  Ort::Session start(const qc_problem& p, bool is_qdq) {
    static const Ort::Env environment(ORT_LOGGING_LEVEL_FATAL);
    std::vector<Ort::ValueInfo> outputs;
    outputs.push_back(describe(result_, p, *p.output, is_qdq ? QC_F32 : p.output->dtype));
    graph_.SetInputs(inputs_);
    graph_.SetOutputs(outputs);
    // Before opset 13, no parameter is per channel in the QDQ form.
    const int opset = names_onnx(p) && p.model_version > 0 ? std::max(p.model_version, 13) : 21;
    if (opset > kNewestOpset) throw Unsupported("the model's opset is newer than the library");
    Ort::Model model({{"", opset}, {"com.microsoft", 1}});
    model.AddGraph(graph_);
    Ort::SessionOptions options;
    options.SetIntraOpNumThreads(p.threads);
    options.AddConfigEntry("session.intra_op.allow_spinning", "0");
    // The optimizer fuses the QDQ form, and would rewrite the layout of the others. The arena would
    // hide damage to scratch memory.
    options.SetGraphOptimizationLevel(is_qdq ? ORT_ENABLE_ALL : ORT_DISABLE_ALL);
    options.DisableCpuMemArena();
    try {
      return {environment, model, options};
    } catch (const Ort::Exception& error) {
      // Releases after 1.26 refuse MatMulNBits blocks over 256, with the code of any other failure.
      if (error.GetOrtErrorCode() == ORT_NOT_IMPLEMENTED ||
          std::string_view(error.what()).find("Only block sizes") != std::string_view::npos)
        throw Unsupported(error.what());
      throw;
    }
  }

 private:
  static Dims parameter_dims(const qc_tensor& t) {
    return t.qparam_count > 1 ? Dims{t.shape[0]} : Dims{};
  }

  // Every dimension is left open, so that one session serves other shapes.
  static Ort::ValueInfo describe(const std::string& name, const qc_problem& p,
                                 const qc_tensor& tensor, int32_t dtype) {
    const Ort::TensorTypeAndShapeInfo info(element_type(dtype),
                                           Dims(dims_of(p, tensor).size(), -1));
    return Ort::ValueInfo(name, Ort::TypeInfo::CreateTensorInfo(info.GetConst()).GetConst());
  }

  Ort::Graph graph_;
  std::vector<Ort::ValueInfo> inputs_;
  std::vector<std::string> node_inputs_;
  std::vector<Ort::OpAttr> attributes_;
  std::string result_;  // Of the last node.
  int names_ = 0;
};

inline void add_bias(const qc_problem& p, ModelBuilder& model) {
  if (p.bias == nullptr) return model.skip_input();
  model.add_constant(p.bias->dtype, shape_of(*p.bias),
                     [&](int64_t c) { return qc_load(p.bias, c); });
}

inline std::string add_clip(const std::string& result, int32_t dtype, std::array<double, 2> bounds,
                            ModelBuilder& model) {
  model.add_result(result);
  for (const double bound : bounds) model.add_constant(dtype, {}, [=](int64_t) { return bound; });
  return model.add_node("Clip");
}

inline void run_session(Ort::Session& session, const qc_problem& p) {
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
  binding.BindOutput(session.GetOutputNames().front().c_str(), view(*p.output));
  session.Run(Ort::RunOptions(), binding);
}

// The library has no way to cap its instruction set.
inline std::string best_isa() {
  for (const char* isa : {"amx", "avx512-vnni", "avx2-vnni", "avx512", "avx2", "sse41"}) {
    if (missing_isa(isa).empty()) return isa;
  }
  return "sse2";
}

// Of onnxruntime_floats.cpp.
std::vector<Kernel> float_input_kernels();

}  // namespace quantcheck::kernels
