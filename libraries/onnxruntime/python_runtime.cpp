// quantcheck_onnxruntime/__init__.py loads this adapter, and gives it the functions that it calls.
#include <memory>
#include <optional>
#include <utility>

#include "kernels/layer.h"
#include "libraries/onnxruntime/runtime.h"
#include "oracle/case.h"

namespace quantcheck::kernels {

struct TensorView {
  void* data;
  size_t size;
  const int64_t* shape;
  size_t rank;
};

namespace {

struct PythonRuntime {
  std::string version;
  int64_t (*load)(const char* model, size_t size, int threads, bool optimizes) = nullptr;
  void (*run)(int64_t session, const TensorView* tensors) = nullptr;
  void (*release)(int64_t session) = nullptr;
  std::optional<OnnxRuntimeError> error;

  void throw_error() {
    if (const auto raised = std::exchange(error, std::nullopt)) throw OnnxRuntimeError(*raised);
  }
};

PythonRuntime& python_runtime() {
  static PythonRuntime runtime;
  return runtime;
}

}  // namespace

OnnxSession load_onnx_model(const std::string& model, int threads, bool optimizes) {
  PythonRuntime& python = python_runtime();
  const int64_t number = python.load(model.data(), model.size(), threads, optimizes);
  python.throw_error();
  const std::shared_ptr<void> owner(nullptr, [&python, number](void*) { python.release(number); });
  return [&python, number, owner](const std::vector<qc_tensor>& tensors) {
    std::vector<Shape> shapes;
    shapes.reserve(tensors.size());
    std::vector<TensorView> views;
    for (const qc_tensor& tensor : tensors) {
      const Shape& shape = shapes.emplace_back(shape_of(tensor));
      views.push_back(
          {tensor.data, static_cast<size_t>(byte_count(tensor)), shape.data(), shape.size()});
    }
    python.run(number, views.data());
    python.throw_error();
  };
}

std::string onnxruntime_version() { return python_runtime().version; }

extern "C" void quantcheck_onnxruntime_connect(const char* version,
                                               decltype(PythonRuntime::load) load,
                                               decltype(PythonRuntime::run) run,
                                               decltype(PythonRuntime::release) release) {
  python_runtime() = {version, load, run, release};
}

extern "C" void quantcheck_onnxruntime_fail(const char* text, int is_not_implemented) {
  python_runtime().error.emplace(text, is_not_implemented != 0);
}

}  // namespace quantcheck::kernels
