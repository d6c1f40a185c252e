// Loads and runs whole models on the library that quantcheck was built with.
// model_check/runtime_process.h describes the requests and the replies.
#include <fmt/format.h>
#include <unistd.h>

#include <fstream>
#include <iostream>

#include "libraries/onnxruntime/linked_options.h"
#include "models/arrays/npy.h"
#include "models/onnx/graph.h"

namespace quantcheck {
namespace {

namespace fs = std::filesystem;

ONNXTensorElementDataType type_of_tensor(const Ort::TypeInfo& info) {
  return info.GetONNXType() == ONNX_TYPE_TENSOR ? info.GetTensorTypeAndShapeInfo().GetElementType()
                                                : ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
}

Ort::Session load(const std::string& model, bool is_as_saved, const std::string& save_as) {
  Ort::SessionOptions options = ort_options(!is_as_saved);
  if (!save_as.empty()) {
    options.SetOptimizedModelFilePath(save_as.c_str());
    options.AddConfigEntry("session.optimized_model_external_initializers_file_name", "weights");
  }
  return {ort_environment(), model.c_str(), options};
}

void run(Ort::Session& session, const fs::path& from, const fs::path& into) {
  Ort::IoBinding binding(session);
  std::vector<Array> inputs(session.GetInputCount());
  for (size_t i = 0; const std::string& name : session.GetInputNames()) {
    Array& array = inputs[i] = read_npy(from / fmt::format("{}.npy", i));
    binding.BindInput(name.c_str(),
                      Ort::Value::CreateTensor(ort_memory(), array.bytes.data(), array.bytes.size(),
                                               array.shape.data(), array.shape.size(),
                                               type_of_tensor(session.GetInputTypeInfo(i++))));
  }
  for (const std::string& name : session.GetOutputNames())
    binding.BindOutput(name.c_str(), ort_memory());
  session.Run(Ort::RunOptions(), binding);
  const std::vector<Ort::Value> outputs = binding.GetOutputValues();
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::optional<ElementType> type =
        element_type_named(onnx_file::type_name(type_of_tensor(session.GetOutputTypeInfo(i))));
    if (!type) continue;
    const Shape shape = outputs[i].GetTensorTypeAndShapeInfo().GetShape();
    const std::string_view bytes(static_cast<const char*>(outputs[i].GetTensorRawData()),
                                 element_count(shape) * type->size);
    std::ofstream file(into / fmt::format("{}.npy", i), std::ios::binary);
    file << format_npy({*type, shape, {}}) << bytes << std::flush;
    require(file.good(), "cannot write to {}", into.string());
  }
}

void serve() {
  // Whatever the runtime prints goes to the log, and not among the replies.
  const int replies = dup(STDOUT_FILENO);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  Ort::Session session(nullptr);
  std::array<std::string, 4> words;
  const auto read_word = [](std::string& word) {
    return std::getline(std::cin, word, '\0').good();
  };
  for (std::string reply; write(replies, reply.c_str(), reply.size() + 1) > 0 &&
                          std::ranges::all_of(words, read_word);) {
    reply.clear();
    try {
      if (words[0] == "run") {
        run(session, words[1], words[2]);
      } else {
        session = Ort::Session(nullptr);  // This frees the last model before the next one loads.
        session = load(words[1], words[2] == "as-saved", words[3]);
      }
    } catch (const Ort::Exception& error) {
      reply = error.what();
    } catch (const std::exception& error) {
      reply = fmt::format("!{}", error.what());
    }
  }
}

}  // namespace
}  // namespace quantcheck

int main() try {
  quantcheck::serve();
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
