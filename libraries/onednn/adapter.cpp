// Runs oneDNN's convolution, deconvolution, inner product and matmul. This file is built once for
// version 2 and once for version 3.
#include "kernels/adapter.h"

#include "libraries/onednn/levels.h"
#include "libraries/onednn/operators.h"
#include "libraries/onednn/request.h"

namespace quantcheck::kernels {
namespace {

using dnnl::memory;
using onednn::engine_at;
using onednn::Level;
using onednn::Request;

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
    for (const auto& [kind, tensor, dtype, varies] : request_.parameters) {
      const qc_tensor& end = tensor == DNNL_ARG_SRC ? *p.inputs[0] : *p.output;
      const bool is_weights = tensor == DNNL_ARG_WEIGHTS;
      if (kind == DNNL_ARG_ATTR_ZERO_POINTS) {
        add_argument(kind | tensor, dtype,
                     is_weights ? onednn::weight_zero_points(p) : std::vector{zero_point_of(end)});
      } else {
        add_argument(kind | tensor, dtype,
                     is_weights ? onednn::weight_scales(p) : std::vector{scale_of(end)});
      }
    }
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

// `takes` rules out the problems of other kernels, and the library is asked about the rest.
Kernel make_kernel(const Level& level, const std::string& variant, bool as_matmul,
                   const std::function<bool(const qc_problem&)>& takes) {
  Kernel kernel = onednn::kernel_at(level, std::string(level.name) + "-" + variant);
  // oneDNN's guide to data types says that every result passes through float32.
  kernel.domain = "output_type != s32 or max_accumulator <= 16777216";
  kernel.select = [=](const qc_problem& p) -> std::string {
    if (!takes(p)) return "";
    const auto chosen = onednn::choose(engine_at(level.isa), Request(p, as_matmul));
    return chosen ? chosen->impl_info_str() : "";
  };
  kernel.prepare = [=](const qc_problem& first) -> Run {
    const auto op = std::make_shared<Operator>(engine_at(level.isa), first, as_matmul);
    return [op](const qc_problem& p) { op->run(p); };
  };
  return kernel;
}

Kernel layer_kernel(const Level& level, qc_dtype input) {
  Kernel kernel =
      make_kernel(level, input == QC_U8 ? "u8" : "s8", false, [input](const qc_problem& p) {
        return p.op != QC_CONCAT && p.inputs[0]->dtype == input && p.weights->dtype == QC_S8 &&
               has_symmetric_weights(p);
      });
  // The library documents that without VNNI it halves a conv's weights for a signed input.
  if (level.saturates && input == QC_S8) kernel.flags |= QC_NEEDS_EVEN_WEIGHTS;
  return kernel;
}

Kernel matmul_kernel(const Level& level) {
  return make_kernel(level, "matmul", true,
                     [](const qc_problem& p) { return p.op == QC_FULLY_CONNECTED; });
}

// oneDNN 3 calls weights compressed if they have 4 bits or blocks, or meet a float input.
Kernel compressed_kernel(const Level& level) {
  constexpr uint32_t kFloats = bits(QC_F32, QC_F16, QC_BF16);
  Kernel kernel = make_kernel(level, "compressed", true, [](const qc_problem& p) {
    return p.op == QC_FULLY_CONNECTED && onednn::is_compressed(p);
  });
  kernel.formats = {.inputs = kFloats | bits(QC_U8, QC_S8),
                    .weights = bits(QC_U8, QC_S8, QC_U4, QC_S4),
                    .biases = kFloats | bits(QC_S32),
                    .outputs = kFloats | bits(QC_U8, QC_S8, QC_S32),
                    .scales = kFloats,
                    .blocks = 1};
  return kernel;
}

}  // namespace

std::vector<Kernel> list_kernels() {
  std::vector<Kernel> all;
  for (const Level& level : onednn::kLevels) {
    for (const qc_dtype input : {QC_U8, QC_S8}) all.push_back(layer_kernel(level, input));
    // The matmul's code for VNNI and AVX-512 has not been searched, so its bugs are not known.
    if (level.isa == dnnl::cpu_isa::avx2) all.push_back(matmul_kernel(level));
    if (level.isa != dnnl::cpu_isa::avx2_vnni && level.isa != dnnl::cpu_isa::avx512_core)
      all.push_back(onednn::operators_kernel(level));
  }
  if (DNNL_VERSION_MAJOR < 3) return all;
  all.push_back(compressed_kernel({"avx2", dnnl::cpu_isa::avx2, true}));
  all.push_back(compressed_kernel({"avx512-bf16", dnnl::cpu_isa::avx512_core_bf16, false}));
  return all;
}

}  // namespace quantcheck::kernels
