// Runs ggml's mul_mat with Q4_0, Q4_1 and Q8_0 weights. There is one kernel for each CPU back end
// of a build, and for each type of buffer in which that back end can keep weights.
#include <dlfcn.h>
#include <ggml-alloc.h>
#include <ggml-backend.h>
#include <ggml.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <memory>
#include <optional>

#include "ggml_back_ends.h"
#include "kernels/adapter.h"
#include "kernels/layer.h"

namespace quantcheck::kernels {
namespace {

constexpr int64_t kBlock = 32;

struct WeightType {
  ggml_type type;
  int32_t bits;
  int32_t zero;  // This stored code stands for 0.
  bool has_offset;
};

constexpr WeightType kWeightTypes[] = {
    {GGML_TYPE_Q4_0, 4, 8, false}, {GGML_TYPE_Q4_1, 4, 0, true}, {GGML_TYPE_Q8_0, 8, 0, false}};

// Returns the shift from the case's codes to ggml's, which are unsigned in 4 bits and signed in 8.
int32_t code_shift(int32_t dtype) { return dtype == QC_S4 ? 8 : dtype == QC_U8 ? -128 : 0; }

std::optional<WeightType> type_of(const qc_tensor& weights) {
  for (const WeightType& type : kWeightTypes) {
    const auto fits = [&](int32_t zero) { return zero + code_shift(weights.dtype) == type.zero; };
    if (qc_dtype_bits(weights.dtype) == type.bits &&
        (type.has_offset || weights.offset == nullptr) &&
        std::ranges::all_of(std::span(weights.zero_point, weights.qparam_count), fits))
      return type;
  }
  return std::nullopt;
}

// A block holds its scale, its offset if it has one, and its codes. Byte j has the nibbles j and j
// + 16.
std::vector<uint8_t> pack_blocks(const qc_tensor& weights, const WeightType& type) {
  std::vector<uint8_t> bytes;
  const auto add_half = [&](float value) {
    const uint16_t half = qc_float_to_half(QC_F16, value);
    bytes.resize(bytes.size() + sizeof half);
    memcpy(&bytes[bytes.size() - sizeof half], &half, sizeof half);
  };
  for (int64_t block = 0; block < weights.qparam_count; ++block) {
    add_half(weights.scale[block]);
    if (type.has_offset) add_half(weights.offset == nullptr ? 0 : weights.offset[block]);
    const auto code = [&](int64_t k) {
      return static_cast<int32_t>(qc_load(&weights, block * kBlock + k)) +
             code_shift(weights.dtype);
    };
    for (int64_t j = 0; j < kBlock * type.bits / 8; ++j)
      bytes.push_back(static_cast<uint8_t>(type.bits == 8 ? code(j) : code(j) | code(j + 16) << 4));
  }
  return bytes;
}

template <class T>
std::shared_ptr<T> owned(T* pointer, void (*release)(T*)) {
  if (pointer == nullptr) throw std::runtime_error("ggml could not allocate");
  return {pointer, release};
}

constexpr size_t kGraphSize = 4;

// Returns a context with room for a few tensors without their data, and for a graph of them.
std::shared_ptr<ggml_context> new_context() {
  const size_t size =
      kGraphSize * ggml_tensor_overhead() + ggml_graph_overhead_custom(kGraphSize, false);
  return owned(ggml_init({.mem_size = size, .no_alloc = true}), ggml_free);
}

// ggml counts its four axes from the innermost. Any further axes are merged into the fourth.
ggml_tensor* input_view(ggml_context* context, const qc_tensor& input) {
  int64_t sizes[GGML_MAX_DIMS] = {1, 1, 1, 1};
  for (int i = 0; i < input.rank; ++i)
    sizes[std::min(i, GGML_MAX_DIMS - 1)] *= input.shape[input.rank - 1 - i];
  ggml_tensor* view = ggml_new_tensor(context, GGML_TYPE_F32, GGML_MAX_DIMS, sizes);
  view->data = input.data;
  view->nb[1] = qc_row_stride(&input) * sizeof(float);
  for (int i = 2; i < GGML_MAX_DIMS; ++i) view->nb[i] = view->nb[i - 1] * sizes[i - 1];
  return view;
}

// Asks the back end, whose answer depends on the type of buffer that holds the weights.
bool is_supported(ggml_backend_dev_t device, ggml_backend_buffer_type_t buffer_type, ggml_type type,
                  int64_t channels, const qc_tensor& input) {
  const auto context = new_context();
  const auto buffer =
      owned(ggml_backend_buft_alloc_buffer(buffer_type, 0), ggml_backend_buffer_free);
  ggml_tensor* weights = ggml_new_tensor_2d(context.get(), type, qc_columns(&input), channels);
  weights->buffer = buffer.get();
  return ggml_backend_dev_supports_op(
      device, ggml_mul_mat(context.get(), weights, input_view(context.get(), input)));
}

std::string select_product(ggml_backend_dev_t device, ggml_backend_buffer_type_t buffer_type,
                           const qc_problem& p) {
  if (p.op != QC_FULLY_CONNECTED || p.bias != nullptr || has_lower_clamp(p) || has_upper_clamp(p))
    return "";
  const qc_tensor& weights = *p.weights;
  if (weights.block != kBlock || weights.shape[1] % kBlock != 0) return "";
  if (qc_row_stride(p.output) != qc_columns(p.output)) return "";  // A result is always dense.
  const std::optional<WeightType> type = type_of(weights);
  if (!type || !is_supported(device, buffer_type, type->type, weights.shape[0], *p.inputs[0]))
    return "";
  return ggml_type_name(type->type);
}

template <class Function>
Function extension(ggml_backend_dev_t device, const char* name) {
  return reinterpret_cast<Function>(
      ggml_backend_reg_get_proc_address(ggml_backend_dev_backend_reg(device), name));
}

Run prepare_product(ggml_backend_dev_t device, ggml_backend_buffer_type_t buffer_type,
                    const qc_problem& first) {
  const auto backend = owned(ggml_backend_dev_init(device, nullptr), ggml_backend_free);
  extension<ggml_backend_set_n_threads_t>(device, "ggml_backend_set_n_threads")(backend.get(),
                                                                                first.threads);
  const std::optional<WeightType> type = type_of(*first.weights);
  if (!type) throw Unsupported("no type of ggml has these zero points");
  const auto model = new_context();
  ggml_tensor* weights =
      ggml_new_tensor_2d(model.get(), type->type, first.weights->shape[1], first.weights->shape[0]);
  const auto buffer = owned(ggml_backend_alloc_ctx_tensors_from_buft(model.get(), buffer_type),
                            ggml_backend_buffer_free);
  const std::vector<uint8_t> bytes = pack_blocks(*first.weights, *type);
  ggml_backend_tensor_set(weights, bytes.data(), 0, bytes.size());
  return [backend, model, buffer, weights](const qc_problem& p) {
    const auto context = new_context();
    ggml_tensor* product =
        ggml_mul_mat(context.get(), weights, input_view(context.get(), *p.inputs[0]));
    product->data = p.output->data;
    ggml_cgraph* graph = ggml_new_graph_custom(context.get(), kGraphSize, false);
    ggml_build_forward_expand(graph, product);
    const ggml_status status = ggml_backend_graph_compute(backend.get(), graph);
    if (status != GGML_STATUS_SUCCESS) throw std::runtime_error(ggml_status_to_string(status));
  };
}

// AVX512_VNNI becomes avx512-vnni.
std::string as_name(std::string text) {
  for (char& c : text) c = c == '_' ? '-' : static_cast<char>(std::tolower(c));
  return text;
}

// Returns the widest instruction set that the back end was compiled for.
std::string isa_of(ggml_backend_dev_t device) {
  const ggml_backend_feature* features = extension<ggml_backend_get_features_t>(
      device, "ggml_backend_get_features")(ggml_backend_dev_backend_reg(device));
  for (const std::string isa : {"AMX_INT8", "AVX512_VNNI", "AVX512", "AVX_VNNI", "AVX2", "AVX",
                                "SSSE3", "SSE3", "SVE", "MATMUL_INT8", "DOTPROD", "NEON"}) {
    for (const ggml_backend_feature* feature = features; feature->name != nullptr; ++feature) {
      if (feature->name == isa) return as_name(isa);
    }
  }
  return "scalar";
}

Kernel product_kernel(const std::string& name, ggml_backend_dev_t device,
                      ggml_backend_buffer_type_t buffer_type) {
  // Every repacked layout takes this shape.
  constexpr int64_t kSize = 256;
  const auto takes = [&](const WeightType& type) {
    return is_supported(device, buffer_type, type.type, kSize, {.rank = 1, .shape = {kSize}});
  };
  return {.name = name,
          .flags = QC_REUSE_ACROSS_SHAPES | QC_TAKES_ROW_STRIDES,
          // The copy of ggml in Ollama has no version.
          .version = ggml_version() == nullptr ? "" : ggml_version(),
          .isa = isa_of(device),
          .unavailable = std::ranges::any_of(kWeightTypes, takes)
                             ? ""
                             : "this build keeps no Q4_0, Q4_1 or Q8_0 in such a buffer",
          .select = [=](const qc_problem& p) { return select_product(device, buffer_type, p); },
          .prepare = [=](const qc_problem& p) { return prepare_product(device, buffer_type, p); },
          .formats = {.inputs = bits(QC_F32),
                      .weights = bits(QC_U4, QC_S4, QC_U8, QC_S8),
                      .outputs = bits(QC_F32),
                      .scales = bits(QC_F16),
                      .quantizers = bits(QC_BLOCK_SYMMETRIC_F16),
                      .blocks = 1,
                      .offsets = 1}};
}

// A build has libggml-cpu.so, or one such as libggml-cpu-haswell.so for each family of CPUs.
void add_back_end(const std::string& file, std::vector<Kernel>& kernels) {
  const size_t start = file.rfind("libggml-cpu") + strlen("libggml-");
  const std::string name = "ggml/" + file.substr(start, file.rfind(".so") - start);
  const auto add_missing = [&](const char* reason) {
    kernels.push_back({.name = name, .unavailable = reason});
  };
  void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return add_missing(dlerror());
  const auto score = reinterpret_cast<int (*)()>(dlsym(library, "ggml_backend_score"));
  if (score != nullptr && score() == 0) return add_missing("this CPU lacks what it was built for");
  const auto registry =
      reinterpret_cast<ggml_backend_reg_t (*)()>(dlsym(library, "ggml_backend_cpu_reg"));
  if (registry == nullptr) return add_missing(dlerror());

  ggml_backend_dev_t device = ggml_backend_reg_dev_get(registry(), 0);
  kernels.push_back(product_kernel(name, device, ggml_backend_dev_buffer_type(device)));
  for (ggml_backend_buffer_type_t* extra = extension<ggml_backend_dev_get_extra_bufts_t>(
           device, "ggml_backend_dev_get_extra_bufts")(device);
       *extra != nullptr; ++extra) {
    std::string suffix = as_name(ggml_backend_buft_name(*extra));
    if (suffix.starts_with("cpu-")) suffix.erase(0, strlen("cpu-"));
    kernels.push_back(product_kernel(name + '-' + suffix, device, *extra));
    // ggml's source asserts that a repacked product has at most three dimensions.
    if (suffix == "repack") kernels.back().domain = "rank <= 1";
  }
}

}  // namespace

std::vector<Kernel> list_kernels() {
  setenv("GGML_NO_BACKTRACE", "1", 0);  // Each failed assertion would start a debugger.
  // ggml logs each repacking, and a crash report would quote that line as if it were the cause.
  ggml_log_set(
      [](ggml_log_level level, const char* text, void*) {
        if (level == GGML_LOG_LEVEL_WARN || level == GGML_LOG_LEVEL_ERROR) fputs(text, stderr);
      },
      nullptr);
  std::vector<Kernel> kernels;
  for (const char* file : {QUANTCHECK_GGML_BACK_ENDS}) add_back_end(file, kernels);
  return kernels;
}

}  // namespace quantcheck::kernels
