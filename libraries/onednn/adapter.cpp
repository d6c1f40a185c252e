// oneDNN's convolution, deconvolution, inner product and matmul. Built for 2.x and for 3.x.
#include "libraries/onednn/adapter.h"

namespace quantcheck::kernels {
namespace {

using dnnl::memory;
using onednn::Level;
using onednn::Request;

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
    // The cache answers for one layout of a single pixel with the code of the other, and loses the
    // names of some implementations. A case would then depend on those before it.
    dnnl::set_primitive_cache_capacity(0);
    return dnnl::engine(dnnl::engine::kind::cpu, 0);
  }();
  return engine;
}

// Version 2 adds the bias before it scales, and version 3 after.
std::optional<std::vector<float>> converted_bias(const qc_problem& p, const Request& request) {
  if (DNNL_VERSION_MAJOR >= 3)
    return has_bias(p, QC_S32) && request.is_scaled ? std::optional(real_bias(p)) : std::nullopt;
  if (!has_bias(p, QC_F32)) return std::nullopt;
  std::vector<float> bias = real_bias(p);
  const std::vector<float> scales = channel_scales(p);
  for (size_t c = 0; c < bias.size(); ++c)
    bias[c] = static_cast<float>(bias[c] / (double{scales[c]} * scale_of(*p.inputs[0])));
  return bias;
}

template <class T>
void store_all(int32_t dtype, const std::vector<T>& values, void* data) {
  if (qc_dtype_bits(dtype) <= 8) {
    std::vector<uint8_t> codes(values.begin(), values.end());
    const qc_tensor view{.dtype = dtype, .data = codes.data()};
    qc_pack(&view, 0, std::ssize(codes), 0, static_cast<uint8_t*>(data));
  } else if (qc_dtype_bits(dtype) == 16) {
    std::ranges::transform(values, static_cast<uint16_t*>(data), [=](T value) {
      return qc_float_to_half(dtype, static_cast<float>(value));
    });
  } else {
    std::ranges::copy(values, static_cast<T*>(data));
  }
}

class Operator {
 public:
  Operator(const dnnl::engine& engine, const qc_problem& p, bool as_matmul)
      : engine_(engine), request_(p, as_matmul) {
    const std::optional<dnnl::primitive_desc> chosen = onednn::choose(engine_, request_);
    if (!chosen) throw Unsupported("the library has no implementation");
    add_parameters(p);
    pack_weights(p, chosen->weights_desc(0));
    if (const auto bias = converted_bias(p, request_)) {
      add_argument(DNNL_ARG_BIAS, request_.bias(), QC_F32, *bias);
    } else if (p.bias != nullptr) {
      arguments_[DNNL_ARG_BIAS] = memory(request_.bias(), engine_, p.bias->data);
    }
    primitive_ = dnnl::primitive(*chosen);
  }

  void run(const qc_problem& p) {
    dnnl::stream stream(engine_);
    arguments_[DNNL_ARG_SRC] = memory(request_.source(), engine_, p.inputs[0]->data);
    arguments_[DNNL_ARG_DST] = memory(request_.destination(), engine_, p.output->data);
    primitive_.execute(stream, arguments_);
    stream.wait();
  }

 private:
  template <class T>
  void add_argument(int key, int32_t dtype, const std::vector<T>& values) {
    const memory::desc list({std::ssize(values)}, onednn::type_of(dtype), memory::format_tag::x);
    add_argument(key, list, dtype, values);
  }

  template <class T>
  void add_argument(int key, const memory::desc& layout, int32_t dtype,
                    const std::vector<T>& values) {
    const memory argument(layout, engine_);
    store_all(dtype, values, argument.get_data_handle());
    arguments_[key] = argument;
  }

  void add_parameters(const qc_problem& p) {
#if DNNL_VERSION_MAJOR >= 3
    const auto add_scales = [&](int argument, const std::vector<float>& scales,
                                int32_t dtype = QC_F32) {
      add_argument(DNNL_ARG_ATTR_SCALES | argument, dtype, scales);
    };
    if (request_.has_input_scale) add_scales(DNNL_ARG_SRC, {scale_of(*p.inputs[0])});
    if (request_.is_scaled)
      add_scales(DNNL_ARG_WEIGHTS, onednn::weight_scales(p), request_.scale_dtype);
    if (request_.has_output_scale) add_scales(DNNL_ARG_DST, {scale_of(*p.output)});
#endif
    const auto add_zero_points = [&](int argument, const std::vector<int32_t>& zero_points,
                                     int32_t dtype = QC_S32) {
      add_argument(DNNL_ARG_ATTR_ZERO_POINTS | argument, dtype, zero_points);
    };
    if (request_.has_input_zero_point)
      add_zero_points(DNNL_ARG_SRC, {zero_point_of(*p.inputs[0])}, request_.input_zero_point_dtype);
    if (request_.has_weight_zero_point)
      add_zero_points(DNNL_ARG_WEIGHTS, onednn::weight_zero_points(p), request_.zero_point_dtype);
    if (request_.has_output_zero_point) add_zero_points(DNNL_ARG_DST, {zero_point_of(*p.output)});
  }

  void pack_weights(const qc_problem& p, const memory::desc& layout) {
    if (request_.has_nibbles) {
      const std::vector<int16_t> codes = unpack(*p.weights, false);
      return add_argument(DNNL_ARG_WEIGHTS, layout, p.weights->dtype,
                          request_.goes_by_depth()
                              ? onednn::transposed(std::span(codes), request_.layer.outputs())
                              : codes);
    }
    dnnl::stream stream(engine_);
    memory given(request_.given_weights(), engine_, p.weights->data);
    memory packed(layout, engine_);
    dnnl::reorder(given, packed).execute(stream, given, packed);
    stream.wait();
    arguments_[DNNL_ARG_WEIGHTS] = packed;
  }

  dnnl::engine engine_;
  Request request_;
  dnnl::primitive primitive_;
  std::unordered_map<int, memory> arguments_;
};

Kernel layer_kernel(const Level& level, qc_dtype input) {
  Kernel kernel =
      make_kernel(level, input == QC_U8 ? "u8" : "s8", false, [input](const qc_problem& p) {
        return p.op != QC_CONCAT && p.inputs[0]->dtype == input && p.weights->dtype == QC_S8 &&
               has_symmetric_weights(p);
      });
  // Without VNNI, the library documents that it halves a conv's weights for a signed input.
  if (level.saturates && input == QC_S8) kernel.flags = QC_NEEDS_EVEN_WEIGHTS;
  return kernel;
}

Kernel matmul_kernel(const Level& level) {
  return make_kernel(level, "matmul", true,
                     [](const qc_problem& p) { return p.op == QC_FULLY_CONNECTED; });
}

}  // namespace

Kernel onednn::make_kernel(const Level& level, const std::string& variant, bool as_matmul,
                           const std::function<bool(const qc_problem&)>& takes) {
  const dnnl_version_t& version = *dnnl_version();
  const std::string major = std::to_string(version.major);
  return {
      .name = "onednn/v" + major + "-" + level.name + "-" + variant,
      .saturation = level.saturates ? QC_SATURATES_ADJACENT_PAIRS : QC_SATURATES_NEVER,
      .version = major + "." + std::to_string(version.minor) + "." + std::to_string(version.patch),
      .isa = level.name,
      .unavailable = missing_isa(level.name),
      // Its guide to data types converts every result to float32 before the output's type.
      .domain = "output_type != s32 or max_accumulator <= 16777216",
      .select = [=](const qc_problem& p) -> std::string {
        if (!takes(p)) return "";
        const auto chosen = onednn::choose(engine_at(level.isa), Request(p, as_matmul));
        return chosen ? chosen->impl_info_str() : "";
      },
      .prepare = [=](const qc_problem& first) -> Run {
        const auto op = std::make_shared<Operator>(engine_at(level.isa), first, as_matmul);
        return [op](const qc_problem& p) { op->run(p); };
      }};
}

std::vector<Kernel> list_kernels() {
  std::vector<Kernel> all;
  for (const Level& level : kLevels) {
    for (const qc_dtype input : {QC_U8, QC_S8}) all.push_back(layer_kernel(level, input));
    // Its code for VNNI and AVX-512 has not been searched, so the faults there are not known.
    if (level.isa == dnnl::cpu_isa::avx2) all.push_back(matmul_kernel(level));
  }
#if DNNL_VERSION_MAJOR >= 3
  std::ranges::move(onednn::compressed_kernels(), std::back_inserter(all));
#endif
  return all;
}

}  // namespace quantcheck::kernels
