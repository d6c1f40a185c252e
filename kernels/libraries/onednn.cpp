// oneDNN's convolution, deconvolution and inner product. Built once for 2.x and once for 3.x.
#include <omp.h>

#include <oneapi/dnnl/dnnl.hpp>

#include "kernels/adapter.h"
#include "kernels/layer.h"

namespace quantcheck::kernels {
namespace {

using dnnl::memory;

struct Level {
  const char* name;
  dnnl::cpu_isa isa;
  bool saturates;
};

constexpr Level kLevels[] = {{"sse41", dnnl::cpu_isa::sse41, true},
                             {"avx2", dnnl::cpu_isa::avx2, true},
                             {"avx2-vnni", dnnl::cpu_isa::avx2_vnni, false},
                             {"avx512", dnnl::cpu_isa::avx512_core, true},
                             {"avx512-vnni", dnnl::cpu_isa::avx512_core_vnni, false}};

// The cap is per process and must come first; a worker serves one kernel.
const dnnl::engine& engine_at(dnnl::cpu_isa isa) {
  static const dnnl::engine engine = [&] {
    if (dnnl::set_max_cpu_isa(isa) != dnnl::status::success)
      throw std::runtime_error("cannot cap the ISA");
    return dnnl::engine(dnnl::engine::kind::cpu, 0);
  }();
  return engine;
}

memory::data_type type_of(const qc_tensor& tensor) {
  using enum memory::data_type;
  return std::array{u8, s8, s32, f32}[tensor.dtype];
}

// oneDNN always counts the channels second, and takes the layout as strides.
memory::desc plain(const Layer& layer, memory::data_type type, memory::dims leading,
                   int64_t channels, int64_t Extent::* size) {
  memory::dims dims = std::move(leading);
  const size_t channel_axis = dims.size();
  dims.push_back(channels);
  for (const Extent& axis : layer.used_axes()) dims.push_back(axis.*size);
  memory::dims strides(dims.size());
  int64_t step = layer.channels_first ? 1 : channels;
  strides[channel_axis] = 1;
  for (size_t i = dims.size(); i-- > 0;) {
    if (i == channel_axis && !layer.channels_first) continue;
    strides[i] = step;
    step *= dims[i];
  }
  return {dims, type, strides};
}

template <class Primitive, class... Arguments>
dnnl::primitive_desc describe(const dnnl::engine& engine, const dnnl::primitive_attr& attributes,
                              const Arguments&... arguments) {
  constexpr auto kInference = dnnl::prop_kind::forward_inference;
#if DNNL_VERSION_MAJOR >= 3
  return typename Primitive::primitive_desc(engine, kInference, arguments..., attributes);
#else
  return typename Primitive::primitive_desc({kInference, arguments...}, attributes, engine);
#endif
}

class Operator {
 public:
  Operator(const dnnl::engine& engine, const qc_problem& p) : engine_(engine), layer_(p) {
    omp_set_num_threads(p.threads);
    source_ = plain(layer_, type_of(*p.inputs[0]), {layer_.batch}, layer_.inputs(), &Extent::in);
    destination_ =
        plain(layer_, type_of(*p.output), {layer_.batch}, layer_.outputs(), &Extent::out);
    memory::dims leading{layer_.group_outputs};
    if (layer_.groups > 1) leading.insert(leading.begin(), layer_.groups);
    weights_ = plain(layer_, memory::data_type::s8, leading, layer_.group_inputs, &Extent::kernel);
    leading.push_back(layer_.group_inputs);
    for (const Extent& axis : layer_.used_axes()) leading.push_back(axis.kernel);
    if (p.bias != nullptr) {
      bias_ = {{layer_.outputs()},
               converts_bias(p) ? memory::data_type::f32 : type_of(*p.bias),
               memory::format_tag::x};
    }
    set_scales(p);
    set_zero_point(DNNL_ARG_SRC, zero_point_of(*p.inputs[0]));
    set_zero_point(DNNL_ARG_DST, zero_point_of(*p.output));
    set_clamp(p);
    description_ = choose(p, {leading, memory::data_type::s8, memory::format_tag::any});
  }

  std::string path() const { return description_.impl_info_str(); }

  void pack(const qc_problem& p) {
    dnnl::stream stream(engine_);
    memory given(weights_, engine_, p.weights->data);
    memory packed(description_.weights_desc(0), engine_);
    dnnl::reorder(given, packed).execute(stream, given, packed);
    stream.wait();
    arguments_[DNNL_ARG_WEIGHTS] = packed;
    if (converts_bias(p)) {
      add_argument(DNNL_ARG_BIAS, memory::data_type::f32, converted_bias(p));
    } else if (p.bias != nullptr) {
      arguments_[DNNL_ARG_BIAS] = memory(bias_, engine_, p.bias->data);
    }
    primitive_ = dnnl::primitive(description_);
  }

  void run(const qc_problem& p) {
    dnnl::stream stream(engine_);
    arguments_[DNNL_ARG_SRC] = memory(source_, engine_, p.inputs[0]->data);
    arguments_[DNNL_ARG_DST] = memory(destination_, engine_, p.output->data);
    primitive_.execute(stream, arguments_);
    stream.wait();
  }

 private:
  static bool is_scaled(const qc_problem& p) {
    return p.output->dtype != QC_S32 || p.output->qparam_count > 0;
  }

  // Version 2 adds the bias before it scales, and version 3 after.
  static bool converts_bias(const qc_problem& p) {
    return DNNL_VERSION_MAJOR >= 3 ? has_bias(p, QC_S32) && is_scaled(p) : has_bias(p, QC_F32);
  }

  static std::vector<float> converted_bias(const qc_problem& p) {
    std::vector<float> bias = real_bias(p);
    const std::vector<float> scales = channel_scales(p);
    for (size_t c = 0; c < bias.size() && DNNL_VERSION_MAJOR < 3; ++c) {
      bias[c] = static_cast<float>(bias[c] / (double{scales[c]} * scale_of(*p.inputs[0])));
    }
    return bias;
  }

  template <class T>
  void add_argument(int key, memory::data_type type, const std::vector<T>& values) {
    const memory argument({{std::ssize(values)}, type, memory::format_tag::x}, engine_);
    std::ranges::copy(values, static_cast<T*>(argument.get_data_handle()));
    arguments_[key] = argument;
  }

  void set_scales(const qc_problem& p) {
    if (!is_scaled(p)) return;
    std::vector<float> scales = channel_scales(p);
    const bool per_channel = p.weights->qparam_count > 1;
    if (!per_channel) scales.resize(1);
#if DNNL_VERSION_MAJOR >= 3
    const auto set = [&](int argument, int mask, const std::vector<float>& values) {
      attributes_.set_scales_mask(argument, mask);
      add_argument(DNNL_ARG_ATTR_SCALES | argument, memory::data_type::f32, values);
    };
    set(DNNL_ARG_SRC, 0, {scale_of(*p.inputs[0])});
    const int channel_mask = layer_.groups > 1 ? 0b11 : 0b1;
    set(DNNL_ARG_WEIGHTS, per_channel ? channel_mask : 0, scales);
    if (p.output->qparam_count > 0) set(DNNL_ARG_DST, 0, {scale_of(*p.output)});
#else
    for (float& scale : scales) {
      scale = static_cast<float>(double{scale} * scale_of(*p.inputs[0]) / scale_of(*p.output));
    }
    attributes_.set_output_scales(per_channel ? 0b10 : 0, scales);
#endif
  }

  void set_zero_point(int argument, int32_t zero_point) {
    if (zero_point == 0) return;
#if DNNL_VERSION_MAJOR >= 3
    attributes_.set_zero_points_mask(argument, 0);
#else
    attributes_.set_zero_points(argument, 0, {DNNL_RUNTIME_S32_VAL});
#endif
    add_argument(DNNL_ARG_ATTR_ZERO_POINTS | argument, memory::data_type::s32,
                 std::vector{zero_point});
  }

  // Post-ops come before the output's zero point and, in version 3, before its scale.
  void set_clamp(const qc_problem& p) {
    if (!has_lower_clamp(p) && !has_upper_clamp(p)) return;
    const double step = DNNL_VERSION_MAJOR >= 3 ? scale_of(*p.output) : 1;
    const double zero = zero_point_of(*p.output);
    const bool relu = !has_upper_clamp(p) && p.output_min == zero;
    const auto algorithm = relu ? dnnl::algorithm::eltwise_relu : dnnl::algorithm::eltwise_clip;
    const auto low = static_cast<float>((p.output_min - zero) * step);
    const auto high = static_cast<float>(relu ? 0 : (p.output_max - zero) * step);
    dnnl::post_ops post_ops;
#if DNNL_VERSION_MAJOR >= 3
    post_ops.append_eltwise(algorithm, low, high);
#else
    post_ops.append_eltwise(1, algorithm, low, high);
#endif
    attributes_.set_post_ops(post_ops);
  }

  dnnl::primitive_desc choose(const qc_problem& p, const memory::desc& weights) const {
    if (p.op == QC_FULLY_CONNECTED) {
      return describe<dnnl::inner_product_forward>(engine_, attributes_, source_, weights, bias_,
                                                   destination_);
    }
    memory::dims holes;
    memory::dims pads_end;
    for (const Extent& axis : layer_.used_axes()) {
      holes.push_back(axis.dilation - 1);
      pads_end.push_back(axis.pad_end - axis.output_padding);
    }
    const memory::dims strides = layer_.per_axis(&Extent::stride);
    const memory::dims pads_begin = layer_.per_axis(&Extent::pad_begin);
    if (layer_.transposed) {
      return describe<dnnl::deconvolution_forward>(
          engine_, attributes_, dnnl::algorithm::deconvolution_direct, source_, weights, bias_,
          destination_, strides, holes, pads_begin, pads_end);
    }
    return describe<dnnl::convolution_forward>(
        engine_, attributes_, dnnl::algorithm::convolution_direct, source_, weights, bias_,
        destination_, strides, holes, pads_begin, pads_end);
  }

  dnnl::engine engine_;
  Layer layer_;
  memory::desc source_;
  memory::desc weights_;
  memory::desc bias_;
  memory::desc destination_;
  dnnl::primitive_attr attributes_;
  dnnl::primitive_desc description_;
  dnnl::primitive primitive_;
  std::unordered_map<int, memory> arguments_;
};

std::shared_ptr<Operator> create(const Level& level, const qc_problem& problem) {
  try {
    return std::make_shared<Operator>(engine_at(level.isa), problem);
  } catch (const dnnl::error& error) {
    if (error.status == dnnl_unimplemented || error.status == dnnl_invalid_arguments)
      return nullptr;
    throw;
  }
}

Kernel make_kernel(const Level& level, qc_dtype input) {
  const dnnl_version_t& version = *dnnl_version();
  const std::string major = std::to_string(version.major);
  // Without VNNI, the library documents that it halves the weights for a signed input.
  const bool halves_weights = level.saturates && input == QC_S8;
  return {
      .name = "onednn/v" + major + "-" + level.name + (input == QC_U8 ? "-u8" : "-s8"),
      .saturation = level.saturates ? QC_SATURATES_ADJACENT_PAIRS : QC_SATURATES_NEVER,
      .flags = halves_weights ? uint32_t{QC_NEEDS_EVEN_WEIGHTS} : 0,
      .version = major + "." + std::to_string(version.minor) + "." + std::to_string(version.patch),
      .isa = level.name,
      .unavailable = missing_isa(level.name),
      .select = [=](const qc_problem& p) -> std::string {
        if (p.op == QC_CONCAT || p.inputs[0]->dtype != input || p.weights->dtype != QC_S8 ||
            !has_symmetric_weights(p)) {
          return "";
        }
        const std::shared_ptr<Operator> op = create(level, p);
        return op ? op->path() : "";
      },
      .prepare = [=](const qc_problem& first) -> Run {
        const std::shared_ptr<Operator> op = create(level, first);
        if (!op) throw Unsupported("the library has no implementation");
        op->pack(first);
        return [op](const qc_problem& p) { op->run(p); };
      }};
}

}  // namespace

std::vector<Kernel> list_kernels() {
  std::vector<Kernel> all;
  for (const Level& level : kLevels) {
    for (const qc_dtype input : {QC_U8, QC_S8}) all.push_back(make_kernel(level, input));
  }
  return all;
}

}  // namespace quantcheck::kernels
