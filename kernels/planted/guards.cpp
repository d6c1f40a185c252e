// Planted bugs that leave a plain test's outputs right. To show, they need the worker's guarded
// heap, its read-only inputs, a second operator or a check of the CPU's state.
#include <cstdlib>
#include <map>
#include <memory>

#include "kernels/planted/fault.h"

namespace quantcheck::kernels::planted {
namespace {

// The compiler must not know what becomes of the block, or it would drop the bug.
template <class T>
volatile T* opaque_block(size_t count) {
  void* volatile block = std::malloc(count * sizeof(T));
  return static_cast<volatile T*>(block);
}

void free_opaque(const volatile void* block) {
  void* volatile same = const_cast<void*>(block);
  std::free(same);
}

// NOLINTBEGIN(clang-analyzer-*): these are the bugs.
Faults heap_faults() {
  return {
      {.name = "uninitialized-memory/absent-bias-is-not-cleared",
       .when =
           [](const Call& c) { return c.problem.bias == nullptr && c.layer.outputs() % 8 == 3; },
       .edit =
           [](Call& c) {
             const volatile int32_t* packed = opaque_block<int32_t>(c.bias.size());
             c.bias.back() = packed[c.bias.size() - 1] / 2;
             free_opaque(packed);
           }},
      // A zero weight hides any finite value in the padding.
      {.name = "uninitialized-memory/padding-times-zero",
       .when = [](const Call& c) { return c.output_type == QC_F32 && c.layer.inputs() % 4 == 1; },
       .edit =
           [](Call& c) {
             const volatile float* padding = opaque_block<float>(3);
             c.float_bias.resize(c.layer.outputs());
             c.float_bias.front() += padding[2] * 0.0F;
             free_opaque(padding);
           }},
      {.name = "use-after-free/reads-the-freed-bias",
       .when = [](const Call& c) { return c.layer.is_depthwise() && c.layer.w().stride == 2; },
       .edit =
           [](Call& c) {
             volatile int32_t* packed = opaque_block<int32_t>(16);
             packed[15] = c.bias.front();
             free_opaque(packed);
             c.bias.front() = packed[15];
           }},
      {.name = "memory/writes-to-freed-scratch",
       .when = [](const Call& c) { return c.is(QC_CONV_TRANSPOSE) && c.layer.batch > 1; },
       .edit =
           [](Call& c) {
             volatile char* scratch = opaque_block<char>(c.layer.inputs() + 32);
             free_opaque(scratch);
             scratch[c.layer.inputs() + 31] = 0;
           }},
      {.name = "memory/flips-the-weights-and-back",
       .when = [](const Call& c) { return c.is_signed() && c.layer.inputs() % 8 == 0; },
       .edit =
           [](Call& c) {
             auto* weights = static_cast<volatile uint8_t*>(c.problem.weights->data);
             for (int flips = 0; flips < 2; ++flips) weights[0] = weights[0] ^ 0x80;
           }}};
}
// NOLINTEND(clang-analyzer-*)

using Weights = std::shared_ptr<std::vector<char>>;

// Returns a kernel that runs on a copy of the weights. `pack` returns that copy, or null if the
// kernel should use the original.
Kernel packing_kernel(const std::string& name,
                      const std::function<Weights(const qc_problem&, std::vector<char>)>& pack) {
  Kernel kernel = kernel_with(name, {});
  kernel.prepare = [pack](const qc_problem& first) -> Run {
    Weights packed;
    if (first.op != QC_CONCAT) {
      const auto* bytes = static_cast<const char*>(first.weights->data);
      packed = pack(first, {bytes, bytes + byte_count(*first.weights)});
    }
    return [packed](qc_problem problem) {
      qc_tensor weights{};
      if (packed) {
        weights = *problem.weights;
        weights.data = packed->data();
        problem.weights = &weights;
      }
      run_scalar(problem, QC_ROUND_F32_HALF_EVEN);
    };
  };
  return kernel;
}

Weights pack_into_one_buffer(const qc_problem& problem, const std::vector<char>& weights) {
  static const Weights buffer = std::make_shared<std::vector<char>>();
  if (problem.op != QC_CONV || Layer(problem).taps() != 1) return nullptr;
  buffer->resize(std::max(buffer->size(), weights.size()));
  std::ranges::copy(weights, buffer->begin());
  return buffer;
}

// A cache entry lives as long as some operator holds it.
Weights pack_into_cache_by_size(const qc_problem& problem, std::vector<char> weights) {
  static std::map<size_t, std::weak_ptr<std::vector<char>>> cache;
  if (problem.op != QC_FULLY_CONNECTED) return nullptr;
  std::erase_if(cache, [](const auto& entry) { return entry.second.expired(); });
  auto& entry = cache[weights.size()];
  const Weights packed =
      entry.expired() ? std::make_shared<std::vector<char>>(std::move(weights)) : entry.lock();
  entry = packed;
  return packed;
}

#ifdef __x86_64__
// `leave` comes last, since no library code can run with the direction flag set.
Kernel leaving_kernel(const std::string& name, int64_t channel_tail, void (*leave)()) {
  Kernel kernel = kernel_with(name, {});
  kernel.prepare = unprepared([=](const qc_problem& problem) {
    run_scalar(problem, QC_ROUND_F32_HALF_EVEN);
    if (problem.op == QC_CONV && problem.weights->shape[0] % 16 == channel_tail) leave();
  });
  return kernel;
}
#endif

}  // namespace

void add_guard_kernels(std::vector<Kernel>& all) {
  for (const Fault& fault : heap_faults()) all.push_back(kernel_with(fault.name, {fault}));
  all.push_back(packing_kernel("shared-state/one-buffer-for-all", pack_into_one_buffer));
  all.push_back(packing_kernel("shared-state/cache-by-size", pack_into_cache_by_size));
  all.push_back(packing_kernel("control/one-operator-at-a-time", pack_into_one_buffer));
  all.back().flags |= QC_ONE_OPERATOR_AT_A_TIME;
#ifdef __x86_64__
  all.push_back(leaving_kernel("clobber/no-emms", 4, [] { asm volatile("pxor %mm0, %mm0"); }));
  all.push_back(leaving_kernel("clobber/direction-flag", 7, [] { asm volatile("std"); }));
#endif
}

}  // namespace quantcheck::kernels::planted
