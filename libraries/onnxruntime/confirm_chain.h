// Builds and runs the small models of confirm.cpp, with ONNX Runtime's own model editor.
#pragma once

#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <cstdio>
#include <string_view>

namespace confirm {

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

Ort::Value scalar(auto value) { return tensor<decltype(value)>({}, {value}); }

// A model in which each node takes the output of the one before it, and otherwise only constants.
class Chain {
 public:
  // Sets an attribute of the next node.
  Chain& with(const char* name, int64_t value) {
    attributes_.emplace_back(name, &value, 1, ORT_OP_ATTR_INT);
    return *this;
  }
  Chain& with_list(const char* name, const Shape& values) {
    attributes_.emplace_back(name, values.data(), static_cast<int>(values.size()),
                             ORT_OP_ATTR_INTS);
    return *this;
  }
  Chain& with_text(const char* name, const std::string& text) {
    attributes_.emplace_back(name, text.data(), static_cast<int>(text.size()), ORT_OP_ATTR_STRING);
    return *this;
  }

  Chain& node(const std::string& op, auto... constants) {
    return node_of("", op, std::move(constants)...);
  }
  Chain& contrib_node(const std::string& op, auto... constants) {
    return node_of("com.microsoft", op, std::move(constants)...);
  }
  // These two convert from and to u8 with a zero point of 0.
  Chain& dequantize() { return node("DequantizeLinear", scalar(1.0F), scalar(uint8_t{0})); }
  Chain& quantize(float scale = 1) {
    return node("QuantizeLinear", scalar(scale), scalar(uint8_t{0}));
  }

  Chain& optimize(bool is_on) {
    level_ = is_on ? ORT_ENABLE_ALL : ORT_DISABLE_ALL;
    return *this;
  }

  Chain& threads(int count) {
    threads_ = count;
    return *this;
  }

  // Runs the model and compares its outputs. The last expected value stands for the rest.
  template <class T>
  bool gives(const std::vector<T>& expected, const Ort::Value& input) {
    const Ort::Value output = run(input, Ort::TypeToTensorType<T>::type);
    const size_t count = output.GetTensorTypeAndShapeInfo().GetElementCount();
    size_t wrong = 0;
    for (size_t i = 0; i < count; ++i) {
      if (output.GetTensorData<T>()[i] != expected[std::min(i, expected.size() - 1)]) ++wrong;
    }
    std::printf("%zu of %zu outputs are wrong\n", wrong, count);
    return wrong == 0;
  }

  // Does the same, but counts an error with these words as a wrong answer.
  template <class T>
  bool gives_without(std::string_view words, const std::vector<T>& expected,
                     const Ort::Value& input) try {
    return gives(expected, input);
  } catch (const Ort::Exception& error) {
    if (std::string_view(error.what()).find(words) == std::string_view::npos) throw;
    std::printf("the library says: %s\n", error.what());
    return false;
  }

 private:
  Chain& node_of(const char* domain, const std::string& op, auto... constants) {
    std::vector<std::string> inputs{last_};
    (graph_.AddInitializer(inputs.emplace_back(new_name()), constants, false), ...);
    last_ = new_name();
    Ort::Node added(op, domain, new_name(), inputs, {last_}, attributes_);
    graph_.AddNode(added);
    attributes_.clear();
    return *this;
  }

  std::string new_name() { return std::to_string(names_++); }

  Ort::Value run(const Ort::Value& input, ONNXTensorElementDataType output_type) {
    static const Ort::Env environment(ORT_LOGGING_LEVEL_ERROR);
    const auto declare = [&](const std::string& name, ONNXTensorElementDataType type) {
      const Ort::TensorTypeAndShapeInfo info(
          type, Shape(input.GetTensorTypeAndShapeInfo().GetDimensionsCount(), -1));
      std::vector<Ort::ValueInfo> list;
      list.emplace_back(name, Ort::TypeInfo::CreateTensorInfo(info.GetConst()).GetConst());
      return list;
    };
    auto inputs = declare("x", input.GetTensorTypeAndShapeInfo().GetElementType());
    auto outputs = declare(last_, output_type);
    graph_.SetInputs(inputs);
    graph_.SetOutputs(outputs);
    Ort::Model model({{"", 21}, {"com.microsoft", 1}});
    model.AddGraph(graph_);
    Ort::SessionOptions options;
    options.SetIntraOpNumThreads(threads_).SetGraphOptimizationLevel(level_).DisableCpuMemArena();
    const char* ends[] = {"x", last_.c_str()};
    auto results = Ort::Session(environment, model, options)
                       .Run(Ort::RunOptions(), &ends[0], &input, 1, &ends[1], 1);
    return std::move(results[0]);
  }

  Ort::Graph graph_;
  std::vector<Ort::OpAttr> attributes_;
  std::string last_ = "x";
  int names_ = 0;
  int threads_ = 1;
  GraphOptimizationLevel level_ = ORT_DISABLE_ALL;
};

}  // namespace confirm
