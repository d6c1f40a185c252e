// Declares what the adapters of PyTorch's operators share.
#pragma once

#include <ATen/Context.h>
#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>

#include "kernels/adapter.h"
#include "kernels/layer.h"

namespace quantcheck::kernels {

// Calls an operator through the dispatcher, by a name such as "quantized::conv2d.new".
c10::IValue call(const std::string& name, std::vector<c10::IValue> stack);

at::ScalarType scalar_type(int32_t dtype);
at::Tensor plain_view(const qc_tensor& t);
at::Tensor quantized_view(const qc_tensor& t);
// PyTorch counts the channels second, whatever their place in memory.
at::Tensor channels_second(const qc_problem& p, const at::Tensor& tensor);
at::Tensor quantized_weights(const qc_problem& p, const Layer& layer);
c10::IValue bias_of(const qc_problem& p);  // Returns None if there is no bias.
void store_result(const at::Tensor& result, const at::Tensor& output);

void use_threads(int threads);
// Names the kernel, and keeps PyTorch and the libraries in it to that instruction set.
Kernel capped(const std::string& name, const std::string& isa, Kernel kernel);
// The x86 engine chooses a library by what the CPU has, whatever the caps say.
std::string isa_of_x86_engine();

// Returns the kernels for float inputs, which floats.cpp defines.
std::vector<Kernel> torch_float_kernels();
// Returns the kernels for the operators without weights, which operator_kernels.cpp defines.
std::vector<Kernel> torch_operator_kernels();
// Runs such an operator on the current engine, and on copies of its inputs if `copies` is set.
void run_torch_operator(const qc_problem& p, bool copies);

}  // namespace quantcheck::kernels
