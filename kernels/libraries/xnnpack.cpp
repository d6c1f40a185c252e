// XNNPACK's operator API, as of February 2022.
#include <cpuinfo.h>
#include <quantcheck/helpers.h>
#include <xnnpack.h>

#include <algorithm>
#include <memory>

#include "kernels/adapter.h"
#include "kernels/layer.h"
#include "kernels/libraries/xnnpack_threads.h"

namespace quantcheck::kernels {
namespace {

constexpr std::array<std::string_view, 6> kLevels{"sse2", "ssse3", "sse41",
                                                  "avx",  "avx2",  "avx512"};

void check(xnn_status status, std::string_view step) {
  if (status == xnn_status_success) return;
  const std::string message = std::string(step) + " returned status " + std::to_string(status);
  if (status == xnn_status_unsupported_parameter) throw Unsupported(message);
  throw std::runtime_error(message);
}

// XNNPACK picks its microkernels once, from cpuinfo's flags, so clearing those caps it.
void initialize([[maybe_unused]] size_t level) {
  static const xnn_status status = [&] {
#ifdef __x86_64__
    cpuinfo_initialize();
    cpuinfo_isa.xop = false;
    cpuinfo_isa.ssse3 = level >= 1;
    cpuinfo_isa.sse4_1 = level >= 2;
    cpuinfo_isa.avx = level >= 3;
    cpuinfo_isa.avx2 = level >= 4;
    cpuinfo_isa.avx512f = level >= 5;
#endif
    return xnn_initialize(nullptr);
  }();
  check(status, "xnn_initialize");
}

// The library does not name its choice, so this follows its operators' own conditions.
std::string microkernel(const qc_problem& p, const Layer& layer) {
  if (p.op == QC_FULLY_CONNECTED) return "fc";
  if (layer.transposed) {
    const bool covers =
        layer.h().stride <= layer.h().kernel && layer.w().stride <= layer.w().kernel;
    return layer.is_strided() && !layer.is_dilated() && covers ? "subconv" : "deconv";
  }
  if (layer.is_depthwise() && (layer.taps() == 9 || layer.taps() == 25)) return "dwconv";
  return layer.taps() == 1 && !layer.is_strided() && !layer.is_padded() ? "gemm" : "igemm";
}

std::string select(const qc_problem& p) {
  if (p.op == QC_CONCAT || has_bias(p, QC_F32) || p.output_min >= p.output_max) return "";
  const int32_t type = p.inputs[0]->dtype;
  const Layer layer(p);
  if (p.weights->dtype != type || p.output->dtype != type || layer.channels_first || layer.rank > 2)
    return "";
  if (type == QC_S8 && !has_symmetric_weights(p)) return "";
  if (p.weights->qparam_count > 1 && (type != QC_S8 || p.op != QC_CONV)) return "";
  if (std::ranges::any_of(layer.axes, [](const Extent& a) { return a.output_padding >= a.stride; }))
    return "";
  return microkernel(p, layer);
}

// The create and setup functions differ only in their types and in how they take the weights'
// scale.
template <class T>
class Operator {
 public:
  explicit Operator(const qc_problem& p) : per_channel_(p.weights->qparam_count > 1) {
    const std::vector<float> scales = channel_scales(p);
    // Below this the library asserts, and at 256 it declines by itself.
    if (scale_of(*p.inputs[0]) * std::ranges::min(scales) / scale_of(*p.output) < 0x1p-32F) {
      throw Unsupported("a multiplier below 2^-32");
    }
    if constexpr (std::is_same_v<T, uint8_t>) {
      create(p, xnn_create_fully_connected_nc_qu8, xnn_create_convolution2d_nhwc_qu8,
             xnn_create_deconvolution2d_nhwc_qu8, zero_point_of(*p.weights), scales[0]);
    } else if (per_channel_) {
      check(create_conv(p, xnn_create_convolution2d_nhwc_qc8, scales.data()), "create");
    } else {
      create(p, xnn_create_fully_connected_nc_qs8, xnn_create_convolution2d_nhwc_qs8,
             xnn_create_deconvolution2d_nhwc_qs8, scales[0]);
    }
  }
  Operator(const Operator&) = delete;
  Operator& operator=(const Operator&) = delete;
  ~Operator() { xnn_delete_operator(handle_); }

  void run(const qc_problem& p) {
    set_pool_threads(p.threads);
    if constexpr (std::is_same_v<T, uint8_t>) {
      set_up(p, xnn_setup_fully_connected_nc_qu8, xnn_setup_convolution2d_nhwc_qu8,
             xnn_setup_deconvolution2d_nhwc_qu8);
    } else {
      set_up(p, xnn_setup_fully_connected_nc_qs8,
             per_channel_ ? xnn_setup_convolution2d_nhwc_qc8 : xnn_setup_convolution2d_nhwc_qs8,
             xnn_setup_deconvolution2d_nhwc_qs8);
    }
    check(xnn_run_operator(handle_, nullptr), "run");
  }

 private:
  auto with_tensors(const qc_problem& p, auto... weight_parameters) {
    return [=, this](auto function, auto... dimensions) {
      return function(dimensions..., zero_point_of(*p.inputs[0]), scale_of(*p.inputs[0]),
                      weight_parameters..., static_cast<const T*>(p.weights->data),
                      p.bias != nullptr ? static_cast<const int32_t*>(p.bias->data) : nullptr,
                      zero_point_of(*p.output), scale_of(*p.output), p.output_min, p.output_max, 0,
                      &handle_);
    };
  }

  xnn_status create_conv(const qc_problem& p, auto function, auto... weight_parameters) {
    const Layer layer(p);
    const Extent& h = layer.h();
    const Extent& w = layer.w();
    return with_tensors(p, weight_parameters...)(
        function, h.pad_begin, w.pad_end, h.pad_end, w.pad_begin, h.kernel, w.kernel, h.stride,
        w.stride, h.dilation, w.dilation, layer.groups, layer.group_inputs, layer.group_outputs,
        qc_row_stride(p.inputs[0]), qc_row_stride(p.output));
  }

  void create(const qc_problem& p, auto fc, auto conv, auto deconv, auto... weight_parameters) {
    const Layer layer(p);
    check(p.op == QC_FULLY_CONNECTED
              ? with_tensors(p, weight_parameters...)(fc, layer.inputs(), layer.outputs(),
                                                      qc_row_stride(p.inputs[0]),
                                                      qc_row_stride(p.output))
              : create_conv(p, layer.transposed ? deconv : conv, weight_parameters...),
          "create");
  }

  void set_up(const qc_problem& p, auto fc, auto conv, auto deconv) {
    const Layer layer(p);
    const auto call = [&](auto function, auto... sizes) {
      check(function(handle_, layer.batch, sizes..., static_cast<const T*>(p.inputs[0]->data),
                     static_cast<T*>(p.output->data), nullptr),
            "setup");
    };
    if (p.op == QC_FULLY_CONNECTED) return call(fc);
    if (p.op == QC_CONV) return call(conv, layer.h().in, layer.w().in);
    call(deconv, layer.h().in, layer.w().in, layer.h().output_padding, layer.w().output_padding);
  }

  bool per_channel_;
  xnn_operator_t handle_ = nullptr;
};

template <class T>
Run prepare(const qc_problem& first) {
  return [op = std::make_shared<Operator<T>>(first)](const qc_problem& p) { op->run(p); };
}

}  // namespace

std::vector<Kernel> list_kernels() {
  std::vector<Kernel> all;
  for (size_t level = 0; level < kLevels.size(); ++level) {
    const std::string isa(kLevels[level]);
    all.push_back({.name = "xnnpack/" + isa,
                   .rounding = QC_ROUND_F32_HALF_EVEN,
                   .flags = QC_REUSE_ACROSS_SHAPES | QC_TAKES_ROW_STRIDES,
                   .overread_bytes = XNN_EXTRA_BYTES,
                   .version = QUANTCHECK_LIBRARY_VERSION,
                   .isa = isa,
                   .unavailable = missing_isa(isa),
                   .select = select,
                   .prepare = [level](const qc_problem& p) {
                     initialize(level);
                     return p.inputs[0]->dtype == QC_U8 ? prepare<uint8_t>(p) : prepare<int8_t>(p);
                   }});
  }
  return all;
}

}  // namespace quantcheck::kernels
