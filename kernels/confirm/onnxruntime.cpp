// ONNX Runtime's MatMulInteger, or a 1D ConvInteger with SAME padding, as a model of one node.
#include <onnxruntime_cxx_api.h>

#include "confirm.h"

namespace {

using confirm::Problem;

Ort::ValueInfo describe(const char* name, const Ort::Value& value) {
  const Ort::TensorTypeAndShapeInfo info = value.GetTensorTypeAndShapeInfo();
  return Ort::ValueInfo(name, Ort::TypeInfo::CreateTensorInfo(info.GetConst()).GetConst());
}

template <class T>
Ort::Value view(void* data, const std::vector<int64_t>& dims) {
  int64_t count = 1;
  for (const int64_t extent : dims) count *= extent;
  return Ort::Value::CreateTensor(Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault),
                                  static_cast<T*>(data), count, dims.data(), dims.size());
}

confirm::Buffers compute(const Problem& p) {
  const Ort::Env environment(ORT_LOGGING_LEVEL_FATAL);
  const confirm::Buffers b(p);
  std::vector<int64_t> x{p.batch, p.inputs};
  std::vector<int64_t> w{p.inputs, p.outputs};
  std::vector<int64_t> y{p.batch, p.outputs};
  std::vector<Ort::OpAttr> attributes;
  if (!p.axes.empty()) {
    const confirm::Axis& axis = p.axes[0];
    x.push_back(axis.size);
    w = {p.outputs, p.inputs, axis.kernel};
    y.push_back(p.pixels());
    const int64_t stride = axis.stride;
    const std::string padding = "SAME_UPPER";
    attributes.emplace_back("strides", &stride, 1, ORT_OP_ATTR_INTS);
    attributes.emplace_back("auto_pad", padding.data(), padding.size(), ORT_OP_ATTR_STRING);
    // The pixels that no window should read.
    for (int i = 0; i < p.input_count(); ++i) {
      if (i % axis.size % axis.stride >= axis.kernel) b.input[i] = 0;
    }
  }
  // The input and the weights differ in sign.
  const auto view_input = p.is_signed ? view<int8_t> : view<uint8_t>;
  const auto view_weights = p.is_signed ? view<uint8_t> : view<int8_t>;
  const std::array names{"x", "w", "x_zero"};
  const char* result_name = "y";
  const std::array operands{view_input(b.input, x), view_weights(b.weights, w),
                            view_input(confirm::guarded<uint8_t>(1, p.x_zero), {})};
  Ort::Value result = view<int32_t>(b.output, y);

  std::vector<Ort::ValueInfo> inputs;
  inputs.reserve(names.size());
  for (size_t i = 0; i < names.size(); ++i) inputs.push_back(describe(names[i], operands[i]));
  std::vector<Ort::ValueInfo> outputs;
  outputs.push_back(describe(result_name, result));
  Ort::Graph graph;
  graph.SetInputs(inputs);
  graph.SetOutputs(outputs);
  Ort::Node node(p.axes.empty() ? "MatMulInteger" : "ConvInteger", "", "node",
                 {names.begin(), names.end()}, {result_name}, attributes);
  graph.AddNode(node);
  Ort::Model model({{"", 21}});
  model.AddGraph(graph);
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(p.threads);
  Ort::Session(environment, model, options)
      .Run(Ort::RunOptions(), names.data(), operands.data(), operands.size(), &result_name, &result,
           1);
  return b;
}

}  // namespace

int main(int argc, char** argv) {
  return confirm::run(
      argc, argv,
      {{"amx-last-row",
        {{.batch = 32, .outputs = 17, .x = 5, .x_zero = 3, .wide_output = true},
         [](Problem& p) { p.batch = 31; }}},
       {"conv-integer-s8u8-saturates",
        {{.isa = "avx2",
          .axes = {{}},
          .channels_first = true,
          .inputs = 2,
          .is_signed = true,
          .x = 76,
          .w = 217,
          .wide_output = true},
         [](Problem& p) { p.w = 215; }}},
       {"same-padding-crops",
        {{.axes = {{.size = 4, .stride = 4}}, .channels_first = true, .wide_output = true},
         [](Problem& p) { p.axes[0].size = 3; }}}},
      compute);
}
