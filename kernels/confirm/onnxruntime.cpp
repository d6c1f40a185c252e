// ONNX Runtime's MatMulInteger, as a model of one node.
#include <onnxruntime_cxx_api.h>

#include "confirm.h"

namespace {

using confirm::Problem;

Ort::ValueInfo describe(const char* name, const Ort::Value& value) {
  const Ort::TensorTypeAndShapeInfo info = value.GetTensorTypeAndShapeInfo();
  return Ort::ValueInfo(name, Ort::TypeInfo::CreateTensorInfo(info.GetConst()).GetConst());
}

template <class T>
Ort::Value view(T* data, const std::vector<int64_t>& dims) {
  int64_t count = 1;
  for (const int64_t extent : dims) count *= extent;
  return Ort::Value::CreateTensor(Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault),
                                  data, count, dims.data(), dims.size());
}

confirm::Buffers compute(const Problem& p) {
  const Ort::Env environment(ORT_LOGGING_LEVEL_FATAL);
  const confirm::Buffers b(p);
  const std::array names{"x", "w", "x_zero"};
  const char* result_name = "y";
  const std::array operands{view(b.input, {p.batch, p.inputs}),
                            view(b.weights, {p.inputs, p.outputs}),
                            view(confirm::guarded<uint8_t>(1, p.x_zero), {})};
  Ort::Value result = view(reinterpret_cast<int32_t*>(b.output), {p.batch, p.outputs});

  std::vector<Ort::ValueInfo> inputs;
  inputs.reserve(names.size());
  for (size_t i = 0; i < names.size(); ++i) inputs.push_back(describe(names[i], operands[i]));
  std::vector<Ort::ValueInfo> outputs;
  outputs.push_back(describe(result_name, result));
  Ort::Graph graph;
  graph.SetInputs(inputs);
  graph.SetOutputs(outputs);
  Ort::Node node("MatMulInteger", "", "node", {names.begin(), names.end()}, {result_name});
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
  return confirm::run(argc, argv,
                      {{"amx-last-row",
                        {{.batch = 32, .outputs = 17, .x = 5, .x_zero = 3, .wide_output = true},
                         [](Problem& p) { p.batch = 31; }}}},
                      compute);
}
