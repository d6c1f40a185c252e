// The adapter reaches ONNX Runtime only through these functions. linked_runtime.cpp has them for
// the library that quantcheck was built with, and python_runtime.cpp for the one in a user's
// Python.
#pragma once

#include <quantcheck/kernel.h>

#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

namespace quantcheck::kernels {

struct OnnxRuntimeError : std::runtime_error {
  OnnxRuntimeError(const std::string& text, bool lacks_kernel)
      : std::runtime_error(text), is_not_implemented(lacks_kernel) {}

  bool is_not_implemented;
};

// The last of the tensors is the output, and the others are the inputs.
using OnnxSession = std::function<void(const std::vector<qc_tensor>&)>;

// This and the session throw OnnxRuntimeError.
OnnxSession load_onnx_model(const std::string& model, int threads, bool optimizes);
std::string onnxruntime_version();

}  // namespace quantcheck::kernels
