// Turns each operator without weights into calls of PyTorch on quantized tensors.
#include <ATen/ops/from_blob.h>

#include <map>

#include "libraries/torch/common.h"

namespace quantcheck::kernels {
namespace {

using Integers = std::vector<int64_t>;
using Tensors = std::vector<at::Tensor>;

Integers integers_of(const qc_problem& p, const char* name) {
  const qc_attribute& list = *qc_find_attribute(&p, name);
  return {list.values, list.values + list.count};
}

bool is_set(const qc_problem& p, const char* flag) {
  return qc_attribute_value(&p, flag, 0, 0) != 0;
}

at::Tensor tensor_from(const std::string& name, std::vector<c10::IValue> arguments) {
  return call(name, std::move(arguments)).toTensor();
}

// The operators of the namespace `quantized` take the output's scale and zero point last.
at::Tensor requantized_by(const std::string& name, const qc_problem& p,
                          std::vector<c10::IValue> arguments) {
  arguments.emplace_back(double{scale_of(*p.output)});
  arguments.emplace_back(zero_point_of(*p.output));
  return tensor_from("quantized::" + name, std::move(arguments));
}

at::Tensor run_arithmetic(const qc_problem& p, const Tensors& x) {
  return requantized_by(std::string(p.op_name) + (fuses_relu(p) ? "_relu" : ""), p, {x[0], x[1]});
}

at::Tensor run_pool(const qc_problem& p, const Tensors& x) {
  const int rank = p.output->rank - 2;
  const auto per_axis = [&](const int32_t* values) { return Integers(values, values + rank); };
  std::vector<c10::IValue> arguments{x[0], integers_of(p, "kernel_shape"), per_axis(p.strides),
                                     per_axis(p.pads_begin)};
  const std::string suffix = "_pool" + std::to_string(rank) + "d";
  if (qc_is_op(&p, "max_pool")) {
    arguments.insert(arguments.end(), {per_axis(p.dilations), is_set(p, "ceil_mode")});
    return tensor_from("aten::max" + suffix, std::move(arguments));
  }
  arguments.insert(arguments.end(), {is_set(p, "ceil_mode"), is_set(p, "count_include_pad")});
  const int32_t divisor = qc_attribute_value(&p, "divisor_override", 0, 0);
  if (rank > 1) arguments.push_back(divisor > 0 ? c10::IValue(divisor) : c10::IValue());
  return tensor_from("aten::avg" + suffix, std::move(arguments));
}

at::Tensor run_mean(const qc_problem& p, const Tensors& x) {
  const at::Tensor y = tensor_from(
      "aten::mean.dim", {x[0], integers_of(p, "axes"), is_set(p, "keep_dims"), c10::IValue()});
  return y.dim() == 0 ? y.unsqueeze(0) : y;
}

at::Tensor run_relu(const qc_problem& p, const Tensors& x) {
  const int32_t zero = zero_point_of(*p.output);
  if (p.activation == QC_ACT_RELU6) return tensor_from("quantized::relu6", {x[0], false});
  if (p.output_min <= zero && !has_upper_clamp(p)) return tensor_from("aten::relu", {x[0]});
  const auto real = [&](int32_t code) { return double{scale_of(*p.output)} * (code - zero); };
  const int32_t least = std::clamp(zero, p.output_min, p.output_max);
  return tensor_from("aten::clamp", {x[0], real(least), real(p.output_max)});
}

at::Tensor run_quantize(const qc_problem& p, const Tensors& x) {
  return tensor_from("aten::quantize_per_tensor",
                     {x[0], double{scale_of(*p.output)}, zero_point_of(*p.output),
                      c10::toQIntType(scalar_type(p.output->dtype))});
}

at::Tensor run_matmul(const qc_problem& p, const Tensors& x) {
  const auto turned = [&](const at::Tensor& matrices, const char* flag) {
    return is_set(p, flag) ? matrices.transpose(-2, -1) : matrices;
  };
  return requantized_by("matmul", p, {turned(x[0], "transpose_a"), turned(x[1], "transpose_b")});
}

at::Tensor run_resize(const qc_problem& p, const Tensors& x) {
  const Integers sizes = integers_of(p, "sizes");
  const c10::IValue no_factors;
  if (qc_attribute_is(&p, "interpolation", "linear")) {
    const bool aligns = qc_attribute_is(&p, "coordinates", "align_corners");
    return tensor_from("aten::upsample_bilinear2d.vec", {x[0], sizes, aligns, no_factors});
  }
  const std::string name = qc_attribute_is(&p, "coordinates", "half_pixel")
                               ? "aten::_upsample_nearest_exact"
                               : "aten::upsample_nearest";
  return tensor_from(name + std::to_string(sizes.size()) + "d.vec", {x[0], sizes, no_factors});
}

at::Tensor run_pad(const qc_problem& p, const Tensors& x) {
  Integers pads;  // PyTorch lists the last axis first.
  for (int32_t axis = p.output->rank; axis-- > 0;) {
    for (const char* side : {"pad_before", "pad_after"})
      pads.push_back(qc_attribute_value(&p, side, axis, 0));
  }
  return tensor_from("aten::constant_pad_nd",
                     {x[0], pads, double{qc_attribute_real(&p, "pad_value")}});
}

// PyTorch's steps are positive, so a slice that runs backwards is taken forwards and flipped.
at::Tensor run_slice(const qc_problem& p, at::Tensor x) {
  Integers flipped;
  for (int32_t axis = 0; axis < p.output->rank; ++axis) {
    const int64_t start = qc_attribute_value(&p, "starts", axis, 0);
    const int64_t step = qc_attribute_value(&p, "steps", axis, 1);
    const int64_t count = p.output->shape[axis];
    const int64_t last = start + (count - 1) * step;
    x = count == 0
            ? x.slice(axis, 0, 0)
            : x.slice(axis, std::min(start, last), std::max(start, last) + 1, std::abs(step));
    if (step < 0) flipped.push_back(axis);
  }
  return flipped.empty() ? x : tensor_from("aten::flip", {x, flipped});
}

// Most of these only make a view. contiguous() then runs the code that moves quantized values.
at::Tensor run_rearrange(const qc_problem& p, const Tensors& x) {
  if (qc_attribute_is(&p, "movement", "reshape")) return x[0].reshape(shape_of(*p.output));
  if (qc_attribute_is(&p, "movement", "slice")) return run_slice(p, x[0]).contiguous();
  if (qc_attribute_is(&p, "movement", "transpose"))
    return x[0].permute(integers_of(p, "permutation")).contiguous();
  Integers indices = integers_of(p, "indices");
  return tensor_from("aten::index_select",
                     {x[0], qc_attribute_value(&p, "gather_axis", 0, 0),
                      at::from_blob(indices.data(), {std::ssize(indices)}, at::kLong)});
}

at::Tensor result_of_operator(const qc_problem& problem, const Tensors& inputs) {
  using P = const qc_problem&;
  using X = const Tensors&;
  static const std::map<std::string_view, at::Tensor (*)(P, X)> functions{
      {"add", run_arithmetic},
      {"mul", run_arithmetic},
      {"average_pool", run_pool},
      {"max_pool", run_pool},
      {"mean", run_mean},
      {"softmax", [](P p, X x) { return requantized_by("softmax", p, {x[0], p.axis}); }},
      {"sigmoid", [](P p, X x) { return requantized_by("sigmoid", p, {x[0]}); }},
      {"tanh", [](P, X x) { return tensor_from("aten::tanh", {x[0]}); }},
      {"hard_swish", [](P p, X x) { return requantized_by("hardswish", p, {x[0]}); }},
      {"leaky_relu",
       [](P p, X x) {
         const double alpha = qc_attribute_real(&p, "alpha");
         return requantized_by("leaky_relu", p, {x[0], alpha, false});
       }},
      {"gelu",
       [](P p, X x) {
         const bool uses_tanh = qc_attribute_is(&p, "approximate", "tanh");
         return tensor_from("aten::gelu", {x[0], uses_tanh ? "tanh" : "none"});
       }},
      {"relu", run_relu},
      {"quantize", run_quantize},
      {"dequantize", [](P, X x) { return tensor_from("aten::dequantize.self", {x[0]}); }},
      {"batch_matmul", run_matmul},
      {"resize", run_resize},
      {"pad", run_pad},
      {"rearrange", run_rearrange}};
  return functions.at(problem.op_name)(problem, inputs);
}

// Where PyTorch chooses the output's parameters, right codes are not enough.
at::Tensor checked_codes(const at::Tensor& result, const qc_tensor& output) {
  if (static_cast<float>(result.q_scale()) != scale_of(output) ||
      result.q_zero_point() != zero_point_of(output)) {
    throw std::runtime_error(c10::str("the result has scale ", result.q_scale(), " and zero point ",
                                      result.q_zero_point()));
  }
  return result.int_repr();
}

}  // namespace

void run_torch_operator(const qc_problem& p, bool copies) {
  const bool is_image =
      qc_is_op(&p, "average_pool") || qc_is_op(&p, "max_pool") || qc_is_op(&p, "resize");
  const auto arranged = [&](const at::Tensor& t) { return is_image ? channels_second(p, t) : t; };
  Tensors inputs;
  for (const qc_tensor* input : std::span(p.inputs, p.input_count)) {
    const at::Tensor view = is_8_bit(*input) ? quantized_view(*input) : plain_view(*input);
    inputs.push_back(arranged(copies ? view.clone() : view));
  }
  const at::Tensor result = result_of_operator(p, inputs);
  store_result(is_8_bit(*p.output) ? checked_codes(result, *p.output) : result,
               arranged(plain_view(*p.output)));
}

}  // namespace quantcheck::kernels
