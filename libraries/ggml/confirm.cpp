// Shows ggml's known bug with ggml alone, and shares no code with the adapter. It exits with 0 if
// the bug shows, with 77 if no back end repacks the weights, and otherwise with 1.
#include <dlfcn.h>
#include <ggml-alloc.h>
#include <ggml-backend.h>
#include <ggml.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <vector>

#include "ggml_back_ends.h"

namespace {

constexpr std::string_view kFinding = "repack-ignores-row-stride";
constexpr int kSkipped = 77;

constexpr int kRows = 4;       // Fewer rows are quantized one by one, which is right.
constexpr int kDepth = 32;     // This is one block of Q4_0.
constexpr int kChannels = 16;  // Each repacked layout of Q4_0 takes this number.

// Returns null if the back end does not load, or cannot run on this CPU.
ggml_backend_dev_t load_device(const char* file) {
  void* library = dlopen(file, RTLD_NOW);
  void* entry = library == nullptr ? nullptr : dlsym(library, "ggml_backend_cpu_reg");
  if (entry == nullptr) {
    std::puts(dlerror());
    return nullptr;
  }
  void* score = dlsym(library, "ggml_backend_score");
  if (score != nullptr && reinterpret_cast<int (*)()>(score)() == 0) return nullptr;
  return ggml_backend_reg_dev_get(reinterpret_cast<ggml_backend_reg_t (*)()>(entry)(), 0);
}

ggml_backend_buffer_type_t find_repack_buffer(ggml_backend_dev_t device) {
  void* list = ggml_backend_reg_get_proc_address(ggml_backend_dev_backend_reg(device),
                                                 "ggml_backend_dev_get_extra_bufts");
  if (list == nullptr) return nullptr;
  auto* types = reinterpret_cast<ggml_backend_dev_get_extra_bufts_t>(list)(device);
  for (; types != nullptr && *types != nullptr; ++types) {
    if (std::string_view(ggml_backend_buft_name(*types)) == "CPU_REPACK") return *types;
  }
  return nullptr;
}

enum class Answer { refused, right, wrong };

// Every weight is 1 and row r of the input holds r + 1, so that row's outputs are 32 (r + 1).
// The input is a view of a wider tensor, which has `gap` zeros after each row.
Answer multiply(ggml_backend_dev_t device, ggml_backend_buffer_type_t weights_home, int gap) {
  ggml_context* model = ggml_init({.mem_size = ggml_tensor_overhead(), .no_alloc = true});
  ggml_tensor* weights = ggml_new_tensor_2d(model, GGML_TYPE_Q4_0, kDepth, kChannels);
  ggml_backend_buffer_t buffer = ggml_backend_alloc_ctx_tensors_from_buft(model, weights_home);

  ggml_context* call = ggml_init({.mem_size = 1 << 20, .no_alloc = false});
  const int width = kDepth + gap;
  ggml_tensor* wide = ggml_new_tensor_2d(call, GGML_TYPE_F32, width, kRows);
  for (int i = 0; i < kRows * width; ++i) {
    const int value = i % width < kDepth ? i / width + 1 : 0;
    ggml_get_data_f32(wide)[i] = static_cast<float>(value);
  }
  ggml_tensor* product =
      ggml_mul_mat(call, weights, ggml_view_2d(call, wide, kDepth, kRows, wide->nb[1], 0));

  Answer answer = Answer::refused;
  if (ggml_backend_dev_supports_op(device, product)) {
    const std::vector<float> ones(size_t{kChannels} * kDepth, 1.0F);
    std::vector<char> blocks(ggml_nbytes(weights));
    ggml_quantize_chunk(GGML_TYPE_Q4_0, ones.data(), blocks.data(), 0, kChannels, kDepth, nullptr);
    ggml_backend_tensor_set(weights, blocks.data(), 0, blocks.size());

    ggml_cgraph* graph = ggml_new_graph(call);
    ggml_build_forward_expand(graph, product);
    ggml_backend_t backend = ggml_backend_dev_init(device, nullptr);
    if (ggml_backend_graph_compute(backend, graph) != GGML_STATUS_SUCCESS) {
      std::puts("ggml could not compute the graph");
      std::exit(EXIT_FAILURE);
    }
    ggml_backend_free(backend);

    answer = Answer::right;
    std::printf("  %s, gap of %d:", ggml_backend_buft_name(weights_home), gap);
    const float* outputs = ggml_get_data_f32(product);
    for (int row = 0; row < kRows; ++row, outputs += kChannels) {
      const auto expected = static_cast<float>(kDepth * (row + 1));
      // The input's step is rounded to f16, which moves these sums by less than 0.1.
      const auto is_close = [&](float got) { return std::abs(got - expected) < 0.5F; };
      if (!std::all_of(outputs, outputs + kChannels, is_close)) answer = Answer::wrong;
      std::printf(" %.1f (expected %.0f)", outputs[0], expected);
    }
    std::puts("");
  }
  ggml_free(call);
  ggml_backend_buffer_free(buffer);
  ggml_free(model);
  return answer;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2 || argv[1] != kFinding) {
    std::fprintf(stderr, "usage: %s %s\n", argv[0], kFinding.data());
    return EXIT_FAILURE;
  }
  constexpr int kGap = 8;
  int status = kSkipped;
  for (const char* file : {QUANTCHECK_GGML_BACK_ENDS}) {
    std::puts(file);
    ggml_backend_dev_t device = load_device(file);
    ggml_backend_buffer_type_t repack = device == nullptr ? nullptr : find_repack_buffer(device);
    if (repack == nullptr) continue;
    // Dense rows and plain weights must each give the right answer, so that a misuse of the library
    // cannot pass for the bug.
    const Answer dense = multiply(device, repack, 0);
    if (dense == Answer::refused) continue;
    if (dense == Answer::right &&
        multiply(device, ggml_backend_dev_buffer_type(device), kGap) == Answer::right &&
        multiply(device, repack, kGap) == Answer::wrong)
      return EXIT_SUCCESS;
    status = EXIT_FAILURE;
  }
  std::puts(status == kSkipped ? "no back end repacks Q4_0 here" : "the bug does not show");
  return status;
}
