// Says which cases of the operators without weights PyTorch takes, and which code runs each one.
#include "libraries/torch/common.h"
#include "libraries/torch/qnnpack_accuracy.h"

namespace quantcheck::kernels {
namespace {

std::string aten_domain() {
  std::string domain = any_operator_of(
      "add mul average_pool max_pool mean softmax sigmoid tanh hard_swish leaky_relu gelu relu "
      "quantize dequantize batch_matmul resize pad rearrange");
  domain += " and (op == quantize or op == dequantize or input_type == output_type)";
  domain += limit_of("average_pool max_pool mean gelu relu resize pad rearrange",
                     "not scales_differ and not zero_points_differ");
  domain += limit_of("add mul", "clamp != range");
  domain += limit_of("average_pool max_pool batch_matmul", "clamp == none");
  domain += limit_of("average_pool max_pool", "not uneven_pads");
  domain += limit_of("average_pool", "max_dilation == 1 and (rank > 1 or divisor_override == 0)");
  domain += limit_of("softmax", "beta == 1");
  domain +=
      limit_of("tanh",
               "output_scale * 128 == 1 and (output_type == u8 and output_zero_point == 128 or "
               "output_type == s8 and output_zero_point == 0)");
  domain += limit_of("batch_matmul", "second_type == input_type");
  // These are the modes `bilinear`, `nearest` and `nearest-exact`.
  domain += limit_of("resize",
                     "interpolation == linear and rank == 2 and coordinates != asymmetric or "
                     "interpolation == nearest and rank > 1 and "
                     "(coordinates == asymmetric and nearest_mode == floor or "
                     "coordinates == half_pixel and nearest_mode == round_prefer_ceil)");
  domain += limit_of("resize", "rank < 3 or batch > 0");
  return domain;
}

std::string qnnpack_domain() {
  std::string domain = aten_domain();
  domain += limit_of("max_pool", "rank < 3");
  domain +=
      limit_of("average_pool max_pool", "taps > 1 or rank == 3 or input_type == s8 or ceil_mode");
  domain +=
      limit_of("sigmoid", "input_type == s8 or output_scale * 256 == 1 and output_zero_point == 0");
  return domain;
}

bool is_pool(const qc_problem& p) {
  return qc_is_op(&p, "average_pool") || qc_is_op(&p, "max_pool");
}

// Says whether a mean is over the last axes, with none left out between them.
bool reduces_last_axes(const qc_problem& p) {
  const qc_attribute& axes = *qc_find_attribute(&p, "axes");
  return axes.values[0] + axes.count == p.inputs[0]->rank;
}

// The QNNPACK engine leaves every other case to ATen's own kernels.
bool reaches_qnnpack(const qc_problem& p) {
  const qc_tensor& input = *p.inputs[0];
  if (input.dtype != QC_U8) return false;
  if (qc_is_op(&p, "add")) return shape_of(input) == shape_of(*p.inputs[1]);
  if (is_pool(p)) return input.rank < 5 && qc_attribute_value(&p, "ceil_mode", 0, 0) == 0;
  if (qc_is_op(&p, "mean"))
    return input.rank == 4 && reduces_last_axes(p) && qc_attribute_value(&p, "axes", 0, 0) == 2;
  if (qc_is_op(&p, "softmax"))
    return scale_of(*p.output) == 0x1p-8F && zero_point_of(*p.output) == 0;
  if (qc_is_op(&p, "relu")) return p.activation != QC_ACT_RELU6;
  return qc_is_op(&p, "sigmoid") || qc_is_op(&p, "tanh") || qc_is_op(&p, "hard_swish");
}

// A pool's padding may be up to half of its window. Only a 2D pool on QNNPACK counts the dilation
// in that.
bool takes_pool_padding(const qc_problem& p, bool is_qnnpack) {
  const bool counts_dilation = is_qnnpack && p.output->rank == 4;
  for (int32_t axis = 0; axis < p.output->rank - 2; ++axis) {
    const int64_t taps = qc_attribute_value(&p, "kernel_shape", axis, 1);
    const int64_t window = counts_dilation ? (taps - 1) * p.dilations[axis] + 1 : taps;
    if (p.pads_begin[axis] > window / 2) return false;
  }
  return true;
}

// ATen has a loop for each memory format, and runs 1D as 2D. An image with one channel or one pixel
// is in both formats, and counts as channels last.
std::string image_path(const std::string& name, const qc_problem& p) {
  const qc_tensor& input = *p.inputs[0];
  const bool is_last = p.layout == QC_NHWC || input.shape[1] == 1 || input.strides[1] == 1;
  return name + (input.rank == 5 ? "3d" : "2d") + (is_last ? "-nhwc" : "-nchw");
}

std::string operator_path(const qc_problem& p, bool is_qnnpack) {
  std::string name = p.op_name;
  if (is_pool(p) && !takes_pool_padding(p, is_qnnpack)) return "";
  if (name == "relu" && p.activation == QC_ACT_RELU6) return "relu6";
  if (name == "relu" && (has_upper_clamp(p) || p.output_min > zero_point_of(*p.output)))
    name = "clamp";
  if (is_qnnpack) return "qnnpack-" + name;
  if (is_pool(p)) return image_path(name, p);
  if (name == "resize")
    return image_path(qc_attribute_is(&p, "interpolation", "linear") ? "bilinear" : "nearest", p);
  if (name == "mean") return reduces_last_axes(p) ? "mean-inner" : "mean-float";
  if (name == "rearrange") return qc_find_attribute(&p, "movement")->choice;
  return name;
}

void run_on_engine(const qc_problem& p, bool is_qnnpack) {
  use_threads(p.threads);
  try {
    // c10's allocator documents that QNNPACK reads on both sides of a tensor, so it gets copies.
    run_torch_operator(p, is_qnnpack);
  } catch (const std::runtime_error& error) {
    // QNNPACK refuses a clamp to a single code, and an add with a scale ratio outside 2^-14 to 2^8.
    if (std::string_view(error.what()).find("failed to create QNNPACK") != std::string_view::npos)
      throw Unsupported("QNNPACK does not create the operator");
    throw;
  }
}

Kernel operator_kernel_on(at::QEngine engine) {
  const bool has_qnnpack = engine == at::QEngine::QNNPACK;
  const auto is_qnnpack = [=](const qc_problem& p) { return has_qnnpack && reaches_qnnpack(p); };
  constexpr uint32_t kTypes = bits(QC_U8, QC_S8, QC_F32);
  return {.domain = has_qnnpack ? qnnpack_domain() : aten_domain(),
          .select = [=](const qc_problem& p) { return operator_path(p, is_qnnpack(p)); },
          .prepare = unprepared([=](const qc_problem& p) {
            at::globalContext().setQEngine(engine);
            run_on_engine(p, is_qnnpack(p));
          }),
          .formats = {.inputs = kTypes, .outputs = kTypes},
          .accuracy = has_qnnpack ? kQnnpackAccuracy : ""};
}

}  // namespace

std::vector<Kernel> torch_operator_kernels() {
  const Kernel aten = operator_kernel_on(at::QEngine::X86);
  return {capped("operators", "avx2", aten), capped("operators-sse2", "sse2", aten),
          capped("operators-avx512", "avx512", aten),
          capped("operators-qnnpack", "sse2", operator_kernel_on(at::QEngine::QNNPACK))};
}

}  // namespace quantcheck::kernels
