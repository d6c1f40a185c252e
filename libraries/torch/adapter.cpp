// Runs PyTorch's static quantized operators.
#include "libraries/fbgemm/dispatch.h"
#include "libraries/torch/common.h"

namespace quantcheck::kernels {
namespace {

using c10::IValue;

std::string operator_family(const qc_problem& p) {
  return p.op == QC_FULLY_CONNECTED ? "linear" : p.op == QC_CONV ? "conv" : "conv_transpose";
}

std::string operator_name(const qc_problem& p) {
  if (p.op == QC_FULLY_CONNECTED) return operator_family(p);
  return operator_family(p) + std::to_string(p.weights->rank - 2) + "d";
}

bool suits_onednn(const qc_problem& p) {
  const auto pads_output = [](const Extent& a) { return a.output_padding > 0; };
  return has_symmetric_weights(p) && std::ranges::none_of(Layer(p).axes, pads_output);
}

// Each line is one of the operators' own checks.
bool takes_layer(at::QEngine engine, const qc_problem& p) {
  if (p.op == QC_CONCAT || p.weights->dtype != QC_S8 || p.output->dtype != p.inputs[0]->dtype)
    return false;
  const bool takes_s8 = engine == at::QEngine::ONEDNN && p.op == QC_FULLY_CONNECTED;
  if (p.inputs[0]->dtype == QC_S8 && !takes_s8) return false;
  if (has_bias(p, QC_S32) || has_upper_clamp(p) || p.inputs[0]->rank < 2) return false;
  const Layer layer(p);
  if (layer.per_axis(&Extent::pad_begin) != layer.per_axis(&Extent::pad_end)) return false;
  if (layer.transposed && (has_lower_clamp(p) || p.weights->qparam_count > 1)) return false;
  const auto is_too_long = [](const Extent& a) { return a.out >= 1'000'000; };
  if (layer.transposed && std::ranges::any_of(layer.axes, is_too_long)) return false;
  if (engine == at::QEngine::ONEDNN) return suits_onednn(p);
  return engine != at::QEngine::QNNPACK || !layer.transposed || layer.rank < 3;
}

// This is the rule of should_use_onednn_quant in PyTorch's OnednnUtils.h. Every linear goes to
// FBGEMM.
bool x86_prefers_onednn(const qc_problem& conv) {
  static const bool has_vnni = missing_isa("avx512-vnni").empty();
  return has_vnni && conv.groups <= 100 && suits_onednn(conv);
}

std::string select_layer(at::QEngine engine, const qc_problem& p) {
  if (!takes_layer(engine, p)) return "";
  if (p.op == QC_FULLY_CONNECTED) return operator_family(p);
  if (engine == at::QEngine::X86 && x86_prefers_onednn(p)) return "onednn";
  if (engine == at::QEngine::X86 || engine == at::QEngine::FBGEMM) return fbgemm_conv_path(p);
  // The other engines have code of their own for a pointwise conv, and none for a rank: 1D is run
  // as 2D, and 2D and 3D are one template.
  const auto is_point = [](const Extent& a) { return a.kernel == 1 && a.pad_begin == 0; };
  const bool is_pointwise = p.op == QC_CONV && std::ranges::all_of(Layer(p).axes, is_point);
  return is_pointwise ? "pointwise" : operator_family(p);
}

Run prepare_layer(at::QEngine engine, const qc_problem& first) {
  at::globalContext().setQEngine(engine);
  use_threads(first.threads);
  const Layer layer(first);
  std::vector<IValue> arguments{quantized_weights(first, layer), bias_of(first)};
  if (first.op != QC_FULLY_CONNECTED) {
    arguments.insert(arguments.end(),
                     {layer.per_axis(&Extent::stride), layer.per_axis(&Extent::pad_begin)});
    if (layer.transposed) arguments.emplace_back(layer.per_axis(&Extent::output_padding));
    arguments.insert(arguments.end(), {layer.per_axis(&Extent::dilation), layer.groups});
  }
  return [engine, packed = call("quantized::" + operator_name(first) + "_prepack", arguments)](
             const qc_problem& p) {
    at::Tensor input = quantized_view(*p.inputs[0]);
    // c10's allocator documents that QNNPACK reads on both sides of a tensor. So QNNPACK gets a
    // copy that PyTorch has allocated.
    if (engine == at::QEngine::QNNPACK) input = input.clone();
    const bool has_overloads = p.op == QC_CONV && p.weights->rank > 3;
    const IValue result = call(
        "quantized::" + operator_name(p) + (fuses_relu(p) ? "_relu" : "") +
            (has_overloads ? ".new" : ""),
        {channels_second(p, input), packed, double{scale_of(*p.output)}, zero_point_of(*p.output)});
    store_result(result.toTensor().int_repr(), channels_second(p, plain_view(*p.output)));
  };
}

std::string select_cat(const qc_problem& p) {
  if (p.op != QC_CONCAT || has_upper_clamp(p)) return "";
  const auto has_output_type = [&](const qc_tensor* input) {
    return input->dtype == p.output->dtype;
  };
  return std::ranges::all_of(std::span(p.inputs, p.input_count), has_output_type) ? "cat" : "";
}

void run_cat(const qc_problem& p) {
  use_threads(p.threads);
  c10::List<at::Tensor> inputs;
  for (const qc_tensor* input : std::span(p.inputs, p.input_count))
    inputs.push_back(quantized_view(*input));
  const IValue result =
      call(fuses_relu(p) ? "quantized::cat_relu" : "quantized::cat",
           {inputs, p.axis, double{scale_of(*p.output)}, zero_point_of(*p.output)});
  store_result(result.toTensor().int_repr(), plain_view(*p.output));
}

Kernel engine_kernel(at::QEngine engine, qc_saturation saturation) {
  return {.rounding = engine == at::QEngine::FBGEMM ? QC_ROUND_F32_HALF_EVEN : QC_ROUND_UNSPECIFIED,
          .saturation = saturation,
          .flags = QC_REUSE_ACROSS_SHAPES | QC_REUSE_ACROSS_QPARAMS,
          .select = [=](const qc_problem& p) { return select_layer(engine, p); },
          .prepare = [=](const qc_problem& p) { return prepare_layer(engine, p); }};
}

struct Silence : c10::WarningHandler {
  void process(const c10::Warning&) override {}
};

}  // namespace

std::vector<Kernel> list_kernels() {
  // A crash report would quote PyTorch's deprecation warning as if it were the cause.
  static Silence silence;
  c10::WarningUtils::set_warning_handler(&silence);
  const Kernel saturating = engine_kernel(at::QEngine::ONEDNN, QC_SATURATES_ADJACENT_PAIRS);
  const Kernel cat{.select = select_cat, .prepare = [](const qc_problem&) { return run_cat; }};
  // Most names without a suffix stand for AVX2, which nearly every x86 machine has.
  std::vector<Kernel> kernels{
      capped("x86", isa_of_x86_engine(),
             engine_kernel(at::QEngine::X86, QC_SATURATES_ADJACENT_PAIRS)),
      capped("fbgemm", "avx2", engine_kernel(at::QEngine::FBGEMM, QC_SATURATES_ADJACENT_PAIRS)),
      capped("qnnpack", "sse2", engine_kernel(at::QEngine::QNNPACK, QC_SATURATES_NEVER)),
      capped("onednn", "avx2", saturating),
      capped("onednn-avx512", "avx512", saturating),
      capped("onednn-avx512-vnni", "avx512-vnni",
             engine_kernel(at::QEngine::ONEDNN, QC_SATURATES_NEVER)),
      capped("cat", "avx2", cat),
      capped("cat-sse2", "sse2", cat),
      capped("cat-avx512", "avx512", cat)};
  std::ranges::move(torch_float_kernels(), std::back_inserter(kernels));
  std::ranges::move(torch_operator_kernels(), std::back_inserter(kernels));
  return kernels;
}

}  // namespace quantcheck::kernels
