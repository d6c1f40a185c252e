#include "libraries/onnxruntime/session.h"

#include <onnxruntime_cxx_api.h>

#include <cmath>
#include <memory>

#include "kernels/layer.h"
#include "libraries/problem_case.h"
#include "models/onnx/graph.h"

namespace quantcheck::kernels {
namespace {

constexpr int kNewestOpset = 25;

Ort::Session load_model(const std::string& model, int threads, bool is_qdq) {
  static const Ort::Env environment(ORT_LOGGING_LEVEL_FATAL);
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(threads);
  options.AddConfigEntry("session.intra_op.allow_spinning", "0");
  // The optimizer fuses the QDQ form, but it would rewrite the layout of the other forms.
  options.SetGraphOptimizationLevel(is_qdq ? ORT_ENABLE_ALL : ORT_DISABLE_ALL);
  options.DisableCpuMemArena();  // The arena would hide an overrun of scratch memory.
  try {
    return {environment, model.data(), model.size(), options};
  } catch (const Ort::Exception& error) {
    // Releases after 1.26 refuse MatMulNBits blocks over 256, with the code of any other failure.
    if (error.GetOrtErrorCode() == ORT_NOT_IMPLEMENTED ||
        std::string_view(error.what()).find("Only block sizes") != std::string_view::npos)
      throw Unsupported(error.what());
    throw;
  }
}

// The last of the tensors is the output, and the others are the inputs.
void run_session(Ort::Session& session, const std::vector<qc_tensor>& tensors, bool as_matrices) {
  static const Ort::MemoryInfo memory =
      Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
  const auto view = [&](const qc_tensor& t) {
    const Shape shape = as_matrices ? Shape{qc_rows(&t), qc_columns(&t)} : shape_of(t);
    const auto type =
        static_cast<ONNXTensorElementDataType>(onnx_file::code_of(static_cast<DType>(t.dtype)));
    return Ort::Value::CreateTensor(memory, t.data, byte_count(t), shape.data(), shape.size(),
                                    type);
  };
  Ort::IoBinding binding(session);
  for (size_t i = 0; const std::string& name : session.GetInputNames())
    binding.BindInput(name.c_str(), view(tensors[i++]));
  binding.BindOutput("output", view(tensors.back()));
  session.Run(Ort::RunOptions(), binding);
}

// The QDQ model reads and writes real values, so this converts the tensors on both sides.
void run_qdq_session(Ort::Session& session, std::vector<qc_tensor> tensors, bool as_matrices) {
  const qc_tensor output = tensors.back();
  std::vector<std::vector<float>> reals;
  for (qc_tensor& tensor : tensors) {
    std::vector<float>& values = reals.emplace_back(element_count(tensor));
    for (int64_t i = 0; i < std::ssize(values); ++i)
      values[i] =
          static_cast<float>(qc_load(&tensor, i) - zero_point_of(tensor)) * scale_of(tensor);
    tensor.dtype = QC_F32;
    tensor.data = values.data();
  }
  run_session(session, tensors, as_matrices);
  for (int64_t i = 0; i < element_count(output); ++i)
    store(output, i, std::round(reals.back()[i] / scale_of(output)) + zero_point_of(output));
}

// The library has no way to cap its instruction set, so it uses the best that the CPU has.
std::string best_isa() {
  for (const char* isa : {"amx", "avx512-vnni", "avx2-vnni", "avx512", "avx2", "sse41"}) {
    if (missing_isa(isa).empty()) return isa;
  }
  return "sse2";
}

}  // namespace

Run start_session(const qc_problem& problem, OnnxOptions options) {
  if (named_operator(problem) != Form::Operator::none && problem.model_version > kNewestOpset)
    throw Unsupported("the model's opset is newer than the library");
  options.opset = 21;
  options.is_for_adapter = true;
  const bool is_qdq = Form{options.op}.is_qdq();
  const bool as_matrices =
      options.op == Form::Operator::gemm || options.op == Form::Operator::qgemm;
  std::string model;
  try {
    model = write_onnx(case_with_constants_of(problem), options).bytes;
  } catch (const Error& refusal) {
    throw Unsupported(refusal.what());
  }
  const auto session = std::make_shared<Ort::Session>(load_model(model, problem.threads, is_qdq));
  return [=](const qc_problem& p) {
    std::vector<qc_tensor> tensors;
    for (const qc_tensor* input : std::span(p.inputs, p.input_count)) tensors.push_back(*input);
    tensors.push_back(*p.output);
    is_qdq ? run_qdq_session(*session, tensors, as_matrices)
           : run_session(*session, tensors, as_matrices);
  };
}

Run start_session(const qc_problem& problem, OnnxStyle style) {
  const auto session = std::make_shared<Ort::Session>(
      load_model(write_onnx_operator(unfilled_case_of(problem), style).bytes, problem.threads,
                 style == OnnxStyle::qdq));
  const Ort::TypeInfo result = session->GetOutputTypeInfo(0);
  const bool is_scalar = result.GetTensorTypeAndShapeInfo().GetDimensionsCount() == 0;
  return [=](const qc_problem& p) {
    std::vector<qc_tensor> tensors;
    for (const qc_tensor* input : std::span(p.inputs, p.input_count)) tensors.push_back(*input);
    tensors.push_back(*p.output);
    if (is_scalar) tensors.back().rank = 0;
    try {
      run_session(*session, tensors, false);
    } catch (const Ort::Exception& error) {
      if (std::string_view(error.what()).find("out of computation range") == std::string_view::npos)
        throw;
      throw Unsupported("QLinearGlobalAveragePool refuses a multiplier outside 2^-32 to 256");
    }
  };
}

Kernel onnxruntime_kernel(const std::string& variant) {
  return {.name = "onnxruntime/" + variant,
          .flags = QC_REUSE_ACROSS_SHAPES | QC_RUNS_ONNX_MODELS,
          .version = Ort::GetVersionString(),
          .isa = best_isa()};
}

Form::Operator named_operator(const qc_problem& p) {
  const auto op = from_name<Form::Operator>(p.model_operator).value_or(Form::Operator::none);
  return format_of(op) == Format::onnx ? op : Form::Operator::none;
}

}  // namespace quantcheck::kernels
