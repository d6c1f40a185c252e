// oneDNN's convolution, deconvolution, inner product and matmul. Built for 2.x and for 3.x.
#include "kernels/adapter.h"
#include "kernels/libraries/onednn_request.h"

namespace quantcheck::kernels {
namespace {

using dnnl::memory;
using onednn::Request;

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

class Operator {
 public:
  Operator(const dnnl::engine& engine, const qc_problem& p, bool as_matmul)
      : engine_(engine), request_(p, as_matmul) {
    const std::optional<dnnl::primitive_desc> chosen = onednn::choose(engine_, request_);
    if (!chosen) throw Unsupported("the library has no implementation");
    add_parameters(p);
    pack_weights(p, chosen->weights_desc(0));
    if (const auto bias = converted_bias(p, request_)) {
      add_argument(DNNL_ARG_BIAS, request_.bias(), *bias);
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
  void add_argument(int key, memory::data_type type, const std::vector<T>& values) {
    add_argument(key, memory::desc({std::ssize(values)}, type, memory::format_tag::x), values);
  }

  template <class T>
  void add_argument(int key, const memory::desc& layout, const std::vector<T>& values) {
    const memory argument(layout, engine_);
    std::ranges::copy(values, static_cast<T*>(argument.get_data_handle()));
    arguments_[key] = argument;
  }

  void add_parameters(const qc_problem& p) {
#if DNNL_VERSION_MAJOR >= 3
    const auto add_scales = [&](int argument, const std::vector<float>& scales) {
      add_argument(DNNL_ARG_ATTR_SCALES | argument, memory::data_type::f32, scales);
    };
    if (request_.is_scaled) {
      add_scales(DNNL_ARG_SRC, {scale_of(*p.inputs[0])});
      add_scales(DNNL_ARG_WEIGHTS, onednn::weight_scales(p));
    }
    if (request_.has_output_scale) add_scales(DNNL_ARG_DST, {scale_of(*p.output)});
#endif
    const auto add_zero_points = [&](int argument, const std::vector<int32_t>& zero_points) {
      add_argument(DNNL_ARG_ATTR_ZERO_POINTS | argument, memory::data_type::s32, zero_points);
    };
    if (request_.has_input_zero_point) add_zero_points(DNNL_ARG_SRC, {zero_point_of(*p.inputs[0])});
    if (request_.has_weight_zero_point)
      add_zero_points(DNNL_ARG_WEIGHTS, onednn::weight_zero_points(p));
    if (request_.has_output_zero_point) add_zero_points(DNNL_ARG_DST, {zero_point_of(*p.output)});
  }

  void pack_weights(const qc_problem& p, const memory::desc& layout) {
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

// `takes` rules out what is not this kernel's, and the library is asked about the rest.
Kernel make_kernel(const Level& level, const std::string& variant,
                   const std::function<bool(const qc_problem&)>& takes) {
  const bool as_matmul = variant == "matmul";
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

Kernel layer_kernel(const Level& level, qc_dtype input) {
  Kernel kernel = make_kernel(level, input == QC_U8 ? "u8" : "s8", [input](const qc_problem& p) {
    return p.op != QC_CONCAT && p.inputs[0]->dtype == input && p.weights->dtype == QC_S8 &&
           has_symmetric_weights(p);
  });
  // Without VNNI, the library documents that it halves a conv's weights for a signed input.
  if (level.saturates && input == QC_S8) kernel.flags = QC_NEEDS_EVEN_WEIGHTS;
  return kernel;
}

Kernel matmul_kernel(const Level& level) {
  return make_kernel(level, "matmul",
                     [](const qc_problem& p) { return p.op == QC_FULLY_CONNECTED; });
}

}  // namespace

std::vector<Kernel> list_kernels() {
  std::vector<Kernel> all;
  for (const Level& level : kLevels) {
    for (const qc_dtype input : {QC_U8, QC_S8}) all.push_back(layer_kernel(level, input));
    // Its code for VNNI and AVX-512 has not been searched, so the faults there are not known.
    if (level.isa == dnnl::cpu_isa::avx2) all.push_back(matmul_kernel(level));
  }
  return all;
}

}  // namespace quantcheck::kernels
