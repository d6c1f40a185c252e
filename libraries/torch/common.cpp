#include "libraries/torch/common.h"

#include <ATen/Parallel.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/_make_per_channel_quantized_tensor.h>
#include <ATen/ops/_make_per_tensor_quantized_tensor.h>
#include <ATen/ops/from_blob.h>
#include <ATen/quantized/Quantizer.h>
#include <torch/headeronly/version.h>

#include <cstdlib>
#include <numeric>

#include "libraries/fbgemm/dispatch.h"

namespace quantcheck::kernels {

c10::IValue call(const std::string& name, std::vector<c10::IValue> stack) {
  const size_t dot = name.find('.');
  const std::string overload = dot == std::string::npos ? "" : name.substr(dot + 1);
  auto& dispatcher = c10::Dispatcher::singleton();
  const auto op = dispatcher.findSchemaOrThrow(name.substr(0, dot).c_str(), overload.c_str());
  try {
    dispatcher.callBoxed(op, &stack);
  } catch (const c10::Error& error) {
    throw std::runtime_error(error.msg());
  }
  return stack.front();
}

at::ScalarType scalar_type(int32_t dtype) {
  if (qc_dtype_size(dtype) == 1) return qc_is_unsigned(dtype) ? at::kByte : at::kChar;
  if (dtype == QC_S32) return at::kInt;
  return dtype == QC_F32 ? at::kFloat : dtype == QC_F16 ? at::kHalf : at::kBFloat16;
}

at::Tensor plain_view(const qc_tensor& t) {
  const auto rank = static_cast<size_t>(t.rank);
  return at::from_blob(t.data, {t.shape, rank}, {t.strides, rank}, scalar_type(t.dtype));
}

at::Tensor quantized_view(const qc_tensor& t) {
  const auto rank = static_cast<size_t>(t.rank);
  return at::from_blob_quantized_per_tensor_affine(
      t.data, {t.shape, rank}, {t.strides, rank}, [](void*) {}, scale_of(t), zero_point_of(t),
      c10::toQIntType(scalar_type(t.dtype)));
}

at::Tensor channels_second(const qc_problem& p, const at::Tensor& tensor) {
  if (p.op == QC_FULLY_CONNECTED || p.layout == QC_NCHW) return tensor;
  std::vector<int64_t> order(tensor.dim());
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return tensor.permute(order);
}

at::Tensor quantized_weights(const qc_problem& p, const Layer& layer) {
  at::Tensor weights = channels_second(p, plain_view(*p.weights)).contiguous();
  if (layer.transposed) {  // PyTorch wants [input channels, outputs per group, taps...].
    weights = weights.unflatten(0, {layer.groups, layer.group_outputs})
                  .transpose(1, 2)
                  .flatten(0, 1)
                  .contiguous();
  }
  if (p.weights->qparam_count == 1) {
    return at::_make_per_tensor_quantized_tensor(weights, scale_of(*p.weights),
                                                 zero_point_of(*p.weights));
  }
  std::vector<float> scales = channel_scales(p);
  std::vector<int32_t> zero_points = channel_zero_points(p);
  return at::_make_per_channel_quantized_tensor(
      weights, at::from_blob(scales.data(), {layer.outputs()}, at::kFloat).to(at::kDouble),
      at::from_blob(zero_points.data(), {layer.outputs()}, at::kInt).to(at::kLong), 0);
}

c10::IValue bias_of(const qc_problem& p) {
  return p.bias == nullptr ? c10::IValue() : plain_view(*p.bias);
}

void store_result(const at::Tensor& result, const at::Tensor& output) {
  if (result.sizes() != output.sizes())
    throw std::runtime_error(c10::str("the result has shape ", result.sizes()));
  if (result.scalar_type() != output.scalar_type())
    throw std::runtime_error(c10::str("the result has type ", result.scalar_type()));
  output.copy_(result);
}

void use_threads(int threads) {
  static int current = 0;
  if (std::exchange(current, threads) != threads) at::set_num_threads(threads);
}

// PyTorch and oneDNN read their caps from the environment when first used.
Kernel capped(const std::string& name, const std::string& isa, Kernel kernel) {
  kernel.name = "torch/" + name;
  kernel.version = TORCH_VERSION;
  kernel.isa = isa;
  kernel.flags |= QC_SLOW_CALLS;
  kernel.unavailable = missing_isa(isa);
  kernel.select = [isa, select = std::move(kernel.select)](const qc_problem& p) {
    cap_fbgemm(isa);  // A worker always selects before it prepares.
    return select(p);
  };
  kernel.prepare = [isa, prepare = std::move(kernel.prepare)](const qc_problem& p) {
    setenv("ATEN_CPU_CAPABILITY", isa == "sse2" ? "default" : isa.substr(0, isa.find('-')).c_str(),
           1);
    const std::string level = isa == "avx2" ? "AVX2" : "AVX512_CORE";
    setenv("ONEDNN_MAX_CPU_ISA", (isa.ends_with("vnni") ? level + "_VNNI" : level).c_str(), 1);
    return prepare(p);
  };
  return kernel;
}

std::string isa_of_x86_engine() {
  for (const char* isa : {"avx512-vnni", "avx512"}) {
    if (missing_isa(isa).empty()) return isa;
  }
  return "avx2";
}

}  // namespace quantcheck::kernels
