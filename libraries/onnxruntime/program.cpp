// Writes a program for ONNX Runtime, which holds the model that `export` writes as .onnx.
#include "libraries/onnxruntime/run_plan.h"

#include "models/export/program.h"

namespace quantcheck {
namespace {

std::string string_literal(std::string_view bytes) {
  std::string text = "\n    \"";
  for (size_t line = 0; const unsigned char byte : bytes) {
    const bool is_plain = byte < 128 && (std::isalnum(byte) != 0 || byte == '_' || byte == '.');
    text += is_plain ? std::string(1, static_cast<char>(byte)) : fmt::format("\\{:03o}", byte);
    if (text.size() - line < 94) continue;
    line = text.size();
    text += "\"\n    \"";
  }
  return text + "\"";
}

}  // namespace

Program onnxruntime_program(const Case& test, const ProgramTarget& target) {
  const OnnxRuntimeRun run = plan_onnxruntime_run(test, "onnxruntime/" + target.variant);
  Program program(run.test);
  program.flags = "-lonnxruntime";
  program.holds_weights = true;
  program.notes = run.model.notes;
  program.head = fmt::format(
      R"(#include <onnxruntime_cxx_api.h>

// This is the model that `quantcheck export` writes as .onnx.
const char kModel[] ={};

template <class T>
Ort::Value view(T* data, const Ort::TypeInfo& type) {{
  const auto info = type.GetTensorTypeAndShapeInfo();
  const std::vector<int64_t> shape = info.GetShape();
  return Ort::Value::CreateTensor(Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault),
                                  data, info.GetElementCount() * sizeof(T), shape.data(), shape.size(),
                                  info.GetElementType());
}}
)",
      string_literal(run.model.bytes));
  program.prepare = fmt::format(
      "const Ort::Env environment(ORT_LOGGING_LEVEL_ERROR);\nOrt::SessionOptions options;\n"
      "options.SetIntraOpNumThreads({}).SetGraphOptimizationLevel(ORT_{}_ALL).DisableCpuMemArena();"
      "\n"
      "Ort::Session session(environment, kModel, sizeof kModel - 1, options);\n",
      test.threads, run.optimizes ? "ENABLE" : "DISABLE");
  program.call = [](const Case& call) {
    std::string text = "Ort::IoBinding binding(session);\n";
    for (size_t i = 0; i < call.inputs.size(); ++i)
      text += fmt::format(
          "binding.BindInput(session.GetInputNames()[{0}].c_str(), view(x{1}, "
          "session.GetInputTypeInfo({0})));\n",
          i, has_input_list(call) ? std::to_string(i) : "");
    return text +
           "binding.BindOutput(session.GetOutputNames()[0].c_str(), view(y, "
           "session.GetOutputTypeInfo(0)));\nsession.Run(Ort::RunOptions(), binding);\n";
  };
  program.answer = [answer = run.answer](const Case&) { return answer; };
  return program;
}

}  // namespace quantcheck
