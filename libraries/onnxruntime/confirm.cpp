// Shows each known bug of ONNX Runtime with that library alone. The models come from the library's
// own model editor, so this shares no code with the adapter or with quantcheck's ONNX writer.
//
// Each function says whether the library's answer is right. With `cured`, it makes one change that
// must give the right answer, so that a misuse of the library cannot pass for a bug. The exit
// status is 0 if the bug shows, 77 if it does not show on this machine, and otherwise 1.
#include <malloc.h>
#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <cstdio>
#include <map>

namespace {

using Shape = std::vector<int64_t>;

// The last value fills the rest of the tensor.
template <class T>
Ort::Value tensor(const Shape& shape, const std::vector<T>& values) {
  Ort::Value result =
      Ort::Value::CreateTensor<T>(Ort::AllocatorWithDefaultOptions(), shape.data(), shape.size());
  for (size_t i = 0; i < result.GetTensorTypeAndShapeInfo().GetElementCount(); ++i)
    result.GetTensorMutableData<T>()[i] = values[std::min(i, values.size() - 1)];
  return result;
}

struct Attributes {
  Attributes& set(const char* name, const Shape& values, OrtOpAttrType type = ORT_OP_ATTR_INT) {
    list.emplace_back(name, values.data(), static_cast<int>(values.size()), type);
    return *this;
  }
  std::vector<Ort::OpAttr> list;
};

// Runs one operator on the input and the constants. True if every output equals `expected`.
template <class T>
bool gives(T expected, const std::string& op, Attributes& attributes, Ort::Value input,
           auto... constants) {
  static const Ort::Env environment(ORT_LOGGING_LEVEL_ERROR);
  Ort::Graph graph;
  std::vector<std::string> names{"x"};
  (graph.AddInitializer(names.emplace_back(std::to_string(names.size())), constants, false), ...);
  Ort::Node node(op, op == "MatMulNBits" ? "com.microsoft" : "", op, names, {"y"}, attributes.list);
  graph.AddNode(node);
  const auto declare = [&](const char* name, ONNXTensorElementDataType type) {
    const Ort::TensorTypeAndShapeInfo info(
        type, Shape(input.GetTensorTypeAndShapeInfo().GetDimensionsCount(), -1));
    std::vector<Ort::ValueInfo> list;
    list.emplace_back(name, Ort::TypeInfo::CreateTensorInfo(info.GetConst()).GetConst());
    return list;
  };
  auto inputs = declare("x", input.GetTensorTypeAndShapeInfo().GetElementType());
  auto outputs = declare("y", Ort::TypeToTensorType<T>::type);
  graph.SetInputs(inputs);
  graph.SetOutputs(outputs);
  Ort::Model model({{"", 21}, {"com.microsoft", 1}});
  model.AddGraph(graph);
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(1).SetGraphOptimizationLevel(ORT_DISABLE_ALL).DisableCpuMemArena();
  const char* ends[] = {"x", "y"};
  const auto results = Ort::Session(environment, model, options)
                           .Run(Ort::RunOptions(), &ends[0], &input, 1, &ends[1], 1);
  const T* got = results[0].template GetTensorData<T>();
  const auto count = static_cast<int64_t>(results[0].GetTensorTypeAndShapeInfo().GetElementCount());
  const int64_t wrong = count - std::count(got, got + count, expected);
  std::printf("%ld of %ld outputs are wrong\n", wrong, count);
  return wrong == 0;
}

bool amx_last_row(bool cured) {
  Attributes none;
  return gives(4, "MatMulInteger", none, tensor<uint8_t>({32, 1}, {5}),
               tensor<int8_t>({1, cured ? 16 : 17}, {2}), tensor<uint8_t>({}, {3}));
}

bool conv_integer_s8u8_saturates(bool cured) {
  Attributes none;
  const int8_t x = cured ? 75 : 76;
  return gives(2 * x * 217, "ConvInteger", none, tensor<int8_t>({1, 2, 1}, {x}),
               tensor<uint8_t>({1, 2, 1}, {217}));
}

bool nbits_block_512(bool cured) {
  const int64_t block = cured ? 256 : 512;
  Attributes sizes;
  sizes.set("K", {1}).set("N", {1}).set("bits", {8}).set("block_size", {block});
  return gives(1.0F, "MatMulNBits", sizes, tensor<float>({1, 1}, {1}),
               tensor<uint8_t>({1, 1, block}, {129}), tensor<float>({1, 1}, {1}));
}

bool same_padding_crops(bool cured) {
  Attributes window;
  const std::string padding = cured ? "VALID" : "SAME_UPPER";
  window.set("strides", {4}, ORT_OP_ATTR_INTS);
  window.list.emplace_back("auto_pad", padding.data(), static_cast<int>(padding.size()),
                           ORT_OP_ATTR_STRING);
  return gives(2, "ConvInteger", window, tensor<uint8_t>({1, 1, 4}, {1, 0}),
               tensor<uint8_t>({1, 1, 1}, {2}));
}

}  // namespace

int main(int argc, char** argv) try {
  const std::map<std::string, bool (*)(bool)> bugs{
      {"amx-last-row", amx_last_row},
      {"conv-integer-s8u8-saturates", conv_integer_s8u8_saturates},
      {"nbits-block-512", nbits_block_512},
      {"same-padding-crops", same_padding_crops}};
  if (argc != 2 || !bugs.contains(argv[1])) throw std::runtime_error("name one known finding");
  mallopt(M_PERTURB, 0x6B);  // Fresh memory is often zero, which would hide a read of it.
  const auto is_right = bugs.at(argv[1]);
  if (!is_right(false)) return is_right(true) ? 0 : 1;
  std::puts("the bug does not show on this machine");
  return 77;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
