#include "libraries/onnxruntime/session.h"

#include <cmath>

#include "kernels/layer.h"
#include "libraries/onnxruntime/runtime.h"
#include "libraries/problem_case.h"
#include "models/onnx/graph.h"

namespace quantcheck::kernels {
namespace {

constexpr int kNewestOpset = 25;

// The optimizer fuses the QDQ form, but it would rewrite the layout of the other forms.
OnnxSession load_model(const std::string& model, int threads, bool is_qdq) try {
  return load_onnx_model(model, threads, /*optimizes=*/is_qdq);
} catch (const OnnxRuntimeError& error) {
  // Releases after 1.26 refuse MatMulNBits blocks over 256, with the code of any other failure.
  if (error.is_not_implemented ||
      std::string_view(error.what()).find("Only block sizes") != std::string_view::npos)
    throw Unsupported(error.what());
  throw;
}

// Returns the inputs, and then the output.
std::vector<qc_tensor> tensors_of(const qc_problem& p, bool as_matrices) {
  std::vector<qc_tensor> tensors;
  for (const qc_tensor* input : std::span(p.inputs, p.input_count)) tensors.push_back(*input);
  tensors.push_back(*p.output);
  for (size_t i = 0; i < tensors.size() && as_matrices; ++i) {
    qc_tensor& tensor = tensors[i];
    std::tie(tensor.shape[0], tensor.shape[1]) = std::pair(qc_rows(&tensor), qc_columns(&tensor));
    tensor.rank = 2;
    tensor.strides[0] = tensor.shape[1];
    tensor.strides[1] = 1;
  }
  return tensors;
}

// The QDQ model reads and writes real values, so this converts the tensors on both sides.
void run_qdq_session(const OnnxSession& session, std::vector<qc_tensor> tensors) {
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
  session(tensors);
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
  return [=, session = load_model(model, problem.threads, is_qdq)](const qc_problem& p) {
    is_qdq ? run_qdq_session(session, tensors_of(p, as_matrices))
           : session(tensors_of(p, as_matrices));
  };
}

Run start_session(const qc_problem& problem, OnnxStyle style) {
  const OnnxSession session =
      load_model(write_onnx_operator(unfilled_case_of(problem), style).bytes, problem.threads,
                 style == OnnxStyle::qdq);
  return [=](const qc_problem& p) {
    try {
      session(tensors_of(p, false));
    } catch (const OnnxRuntimeError& error) {
      if (std::string_view(error.what()).find("out of computation range") == std::string_view::npos)
        throw;
      throw Unsupported("QLinearGlobalAveragePool refuses a multiplier outside 2^-32 to 256");
    }
  };
}

Kernel onnxruntime_kernel(const std::string& variant) {
  return {.name = "onnxruntime/" + variant,
          .flags = QC_REUSE_ACROSS_SHAPES | QC_RUNS_ONNX_MODELS | QC_SLOW_CALLS,
          .version = onnxruntime_version(),
          .isa = best_isa()};
}

Form::Operator named_operator(const qc_problem& p) {
  const auto op = from_name<Form::Operator>(p.model_operator).value_or(Form::Operator::none);
  return format_of(op) == Format::onnx ? op : Form::Operator::none;
}

}  // namespace quantcheck::kernels
