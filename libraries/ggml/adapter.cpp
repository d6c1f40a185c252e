// Runs ggml's mul_mat with weights in each encoding that ggml has. There is one kernel for each CPU
// back end of a build, and for each type of buffer in which that back end can keep weights.
#include <dlfcn.h>
#include <ggml-alloc.h>
#include <ggml-backend.h>
#include <ggml.h>
#include <quantcheck/encodings.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <list>
#include <memory>

#include "ggml_back_ends.h"
#include "kernels/adapter.h"
#include "kernels/layer.h"

namespace quantcheck::kernels {
namespace {

ggml_type type_of(const qc_encoding& encoding) {
  return static_cast<ggml_type>(encoding.ggml_type);
}

// Lists the encodings of weights that this version of ggml has.
std::vector<const qc_encoding*> known_encodings() {
  std::vector<const qc_encoding*> all;
  for (size_t i = 0; const qc_encoding* encoding = qc_encoding_at(i); ++i) {
    if (encoding->input != nullptr && encoding->bytes > 0 && encoding->ggml_type < GGML_TYPE_COUNT)
      all.push_back(encoding);
  }
  return all;
}

// Weights from an ONNX model have no encoding, but one with a single level may hold them.
bool can_hold(const qc_encoding& e, const qc_tensor& w) {
  const int32_t zero = e.zero_point - lowest_of(e.dtype) + lowest_of(w.dtype);
  return e.sub.highest == 0 && e.dtype < QC_NF4 && w.table == nullptr &&
         qc_dtype_bits(e.dtype) == qc_dtype_bits(w.dtype) && e.block == w.block &&
         w.shape[1] % e.superblock == 0 && e.scale_dtype == w.scale_dtype &&
         (e.offsets != 0 || w.offset == nullptr) &&
         std::count(w.zero_point, w.zero_point + w.qparam_count, zero) == w.qparam_count;
}

const qc_encoding* encoding_of(const qc_tensor& weights) {
  static const std::vector<const qc_encoding*> known = known_encodings();
  const auto found = std::ranges::find_if(known, [&](const qc_encoding* e) {
    return weights.encoding != nullptr ? strcmp(e->name, weights.encoding) == 0
                                       : can_hold(*e, weights);
  });
  return found == known.end() ? nullptr : *found;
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
  if (qc_row_stride(p.output) != qc_columns(p.output)) return "";  // A result is always dense.
  const qc_encoding* encoding = encoding_of(weights);
  if (encoding == nullptr) return "";
  // ggml quantizes the input to the encoding that goes with the weights.
  const qc_encoding& input = *qc_find_encoding(encoding->input);
  const bool quantizes_so =
      p.inputs[0]->block == input.block &&
      p.quantizer == (input.scale_dtype == QC_F16 ? QC_BLOCK_SYMMETRIC_F16 : QC_BLOCK_SYMMETRIC);
  return quantizes_so && is_supported(device, buffer_type, type_of(*encoding), weights.shape[0],
                                      *p.inputs[0])
             ? encoding->name
             : "";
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
  const qc_encoding* encoding = encoding_of(*first.weights);
  if (encoding == nullptr) throw Unsupported("no type of ggml holds these weights");
  const auto model = new_context();
  ggml_tensor* weights = ggml_new_tensor_2d(model.get(), type_of(*encoding),
                                            first.weights->shape[1], first.weights->shape[0]);
  const auto buffer = owned(ggml_backend_alloc_ctx_tensors_from_buft(model.get(), buffer_type),
                            ggml_backend_buffer_free);
  const size_t row_bytes = qc_row_bytes(encoding, first.weights->shape[1]);
  std::vector<uint8_t> bytes(first.weights->shape[0] * row_bytes);
  for (int64_t row = 0; row < first.weights->shape[0]; ++row)
    qc_pack_row(encoding, first.weights, row, &bytes[row * row_bytes]);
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
  static std::list<std::string> all_names;  // A kernel's formats point to its names.
  std::string& names = all_names.emplace_back();
  for (const qc_encoding* encoding : known_encodings()) {
    if (is_supported(device, buffer_type, type_of(*encoding), kSize, {.rank = 1, .shape = {kSize}}))
      names.append(encoding->name).append(" ");
  }
  return {
      .name = name,
      .flags = QC_REUSE_ACROSS_SHAPES | QC_TAKES_ROW_STRIDES,
      // The copy of ggml in Ollama has no version.
      .version = ggml_version() == nullptr ? "" : ggml_version(),
      .isa = isa_of(device),
      .unavailable = names.empty() ? "this build keeps no quantized weights in such a buffer" : "",
      .select = [=](const qc_problem& p) { return select_product(device, buffer_type, p); },
      .prepare = [=](const qc_problem& p) { return prepare_product(device, buffer_type, p); },
      .formats = {.inputs = bits(QC_F32),
                  .weights = names.find("q8_0") == std::string::npos
                                 ? bits(QC_U4, QC_S4)
                                 : bits(QC_U4, QC_S4, QC_U8, QC_S8),
                  .outputs = bits(QC_F32),
                  .scales = bits(QC_F16),
                  .quantizers = bits(QC_BLOCK_SYMMETRIC, QC_BLOCK_SYMMETRIC_F16),
                  .blocks = 1,
                  .offsets = 1,
                  .encodings = names.c_str()}};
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
