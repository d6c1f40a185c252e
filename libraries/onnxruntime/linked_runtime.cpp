#include <memory>

#include "kernels/layer.h"
#include "libraries/onnxruntime/linked_options.h"
#include "libraries/onnxruntime/runtime.h"
#include "models/onnx/graph.h"

namespace quantcheck::kernels {
namespace {

template <class Work>
auto with_own_errors(const Work& work) try {
  return work();
} catch (const Ort::Exception& error) {
  throw OnnxRuntimeError(error.what(), error.GetOrtErrorCode() == ORT_NOT_IMPLEMENTED);
}

Ort::Value ort_view_of(const qc_tensor& tensor) {
  const Shape shape = shape_of(tensor);
  const auto type =
      static_cast<ONNXTensorElementDataType>(onnx_file::code_of(static_cast<DType>(tensor.dtype)));
  return Ort::Value::CreateTensor(ort_memory(), tensor.data, byte_count(tensor), shape.data(),
                                  shape.size(), type);
}

void run_linked_session(Ort::Session& session, std::vector<qc_tensor> tensors, bool is_scalar) {
  if (is_scalar) tensors.back().rank = 0;
  Ort::IoBinding binding(session);
  for (size_t i = 0; const std::string& name : session.GetInputNames())
    binding.BindInput(name.c_str(), ort_view_of(tensors[i++]));
  binding.BindOutput("output", ort_view_of(tensors.back()));
  session.Run(Ort::RunOptions(), binding);
}

}  // namespace

OnnxSession load_onnx_model(const std::string& model, int threads, bool optimizes) {
  Ort::SessionOptions options = ort_options(optimizes);
  options.SetIntraOpNumThreads(threads);
  options.AddConfigEntry("session.intra_op.allow_spinning", "0");
  options.DisableCpuMemArena();  // The arena would hide an overrun of scratch memory.
  const auto session = with_own_errors([&] {
    return std::make_shared<Ort::Session>(ort_environment(), model.data(), model.size(), options);
  });
  // A case has the shape [1] for a scalar.
  const Ort::TypeInfo result = session->GetOutputTypeInfo(0);
  const bool is_scalar = result.GetTensorTypeAndShapeInfo().GetDimensionsCount() == 0;
  return [=](const std::vector<qc_tensor>& tensors) {
    const bool has_one = tensors.back().rank == 1 && element_count(tensors.back()) == 1;
    with_own_errors([&] { run_linked_session(*session, tensors, is_scalar && has_one); });
  };
}

std::string onnxruntime_version() { return Ort::GetVersionString(); }

}  // namespace quantcheck::kernels
