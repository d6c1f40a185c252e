// Runs a problem on ONNX Runtime, as a model of one layer with constant weights and parameters.
#pragma once

#include "kernels/adapter.h"
#include "models/onnx/writer.h"

namespace quantcheck::kernels {

// Writes the model with the operator in `options`, and starts a session on it.
Run start_session(const qc_problem& problem, OnnxOptions options);

// Does the same for an operator beyond qc_op. That model has fixed shapes.
Run start_session(const qc_problem& problem, OnnxStyle style);

// Returns what all of this library's kernels have in common.
Kernel onnxruntime_kernel(const std::string& variant);

// Returns the operator that the problem names, or `none` if it names no ONNX operator.
Form::Operator named_operator(const qc_problem& problem);

// Returns a kernel for each style of the operators beyond qc_op.
std::vector<Kernel> operator_kernels();

// Returns the kernels for MatMulNBits and DynamicQuantizeMatMul.
std::vector<Kernel> float_input_kernels();

}  // namespace quantcheck::kernels
