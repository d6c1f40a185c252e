// Shows each known fault with the library alone: nothing here comes from the rest of quantcheck, so
// a mistake in an adapter, a worker or the oracle cannot pass for a fault. Every input has one
// value and every weight another, so the right answer is a count of taps.
#pragma once

#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace confirm {

inline constexpr int kSkipped = 77;

struct Axis {
  int size = 1;
  int kernel = 1;
  int stride = 1;
  int pad_begin = 0;
  int pad_end = 0;
  int output_padding = 0;
  int dilation = 1;
};

struct Problem {
  std::string isa;
  std::vector<Axis> axes;  // None for an FC.
  bool transposed = false;
  bool as_matmul = false;  // For an FC, in a library that also has an inner product.
  bool channels_first = false;
  int batch = 1;
  int groups = 1;
  int inputs = 1;  // Per group, as is `outputs`.
  int outputs = 1;
  bool is_signed = false;
  int x = 1;
  int x_zero = 0;
  int w = 2;
  int w_zero = 0;
  int bias = 0;  // 0 for none.
  float multiplier = 1;
  int y_zero = 0;
  bool wide_output = false;  // s32 accumulators; otherwise the output has the input's type.
  int threads = 1;
  // For a race in a 1D conv of stride 2: the pixels that it skips are 0, and it runs until it is
  // wrong.
  bool races = false;
  bool spins = false;     // It is killed after a few seconds of CPU time.
  int earlier_width = 0;  // Of a call before this one; 0 for none.

  int output_size(const Axis& a) const {
    const int span = (a.kernel - 1) * a.dilation + 1;
    if (transposed)
      return (a.size - 1) * a.stride + span + a.output_padding - a.pad_begin - a.pad_end;
    return (a.size + a.pad_begin + a.pad_end - span) / a.stride + 1;
  }
  int product(const std::function<int(const Axis&)>& factor) const {
    int result = 1;
    for (const Axis& axis : axes) result *= factor(axis);
    return result;
  }
  int channels() const { return groups * outputs; }
  int depth() const { return inputs * product(&Axis::kernel); }
  int pixels() const {
    return product([&](const Axis& a) { return output_size(a); });
  }
  int input_count() const { return batch * product(&Axis::size) * groups * inputs; }
  int output_count() const { return batch * pixels() * channels(); }

  int64_t expected(int index) const {
    int pixel = (channels_first ? index : index / channels()) % pixels();
    int64_t products = inputs;
    for (size_t i = axes.size(); i-- > 0; pixel /= output_size(axes[i])) {
      const Axis& a = axes[i];
      const int out = pixel % output_size(a);
      int taps = 0;
      for (int n = 0; n < a.size * a.kernel; ++n) {
        const int in = n / a.kernel;
        const int shift = n % a.kernel * a.dilation - a.pad_begin;
        taps += (transposed ? in * a.stride + shift == out : out * a.stride + shift == in) ? 1 : 0;
      }
      products *= taps;
    }
    const int64_t sum = products * (x - x_zero) * (w - w_zero) + bias;
    if (wide_output) return sum;
    const int64_t low = is_signed ? -128 : 0;
    return std::clamp<int64_t>(std::llrint(static_cast<double>(sum) * multiplier) + y_zero, low,
                               low + 255);
  }
};

// `count` copies of `value`, with `slack` readable bytes and then a guard page after them.
template <class T>
T* guarded(size_t count, int value, size_t slack = 0) {
  constexpr size_t kGuard = 1 << 20;
  const size_t room = (count * sizeof(T) + slack) / kGuard * kGuard + kGuard;
  auto* base = static_cast<char*>(
      mmap(nullptr, room + kGuard, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(base + room, kGuard, PROT_NONE);
  T* data = reinterpret_cast<T*>(base + room - slack) - count;
  std::fill_n(data, count, static_cast<T>(value));
  return data;
}

struct Buffers {
  explicit Buffers(const Problem& p, size_t input_slack = 0)
      : input(guarded<uint8_t>(p.input_count(), p.x, input_slack)),
        weights(guarded<int8_t>(p.channels() * p.depth(), p.w)),
        bias(p.bias != 0 ? guarded<int32_t>(p.channels(), p.bias) : nullptr),
        output(guarded<uint8_t>(p.output_count() * (p.wide_output ? 4 : 1), 0x55)) {}

  uint8_t* input;
  int8_t* weights;
  int32_t* bias;
  uint8_t* output;
};

struct Fault {
  Problem problem;
  // One change after which the same code must give the right answer.
  std::function<void(Problem&)> cure;
};

using Compute = std::function<Buffers(const Problem&)>;

// 0 if the library is right. It runs in a child, since it may crash.
inline int outcome(const Compute& compute, const Problem& p) {
  std::fflush(stdout);
  if (fork() == 0) {
    const rlimit seconds{3, 3};
    if (p.spins) setrlimit(RLIMIT_CPU, &seconds);
    const uint8_t* output = compute(p).output;
    for (int i = 0; i < p.output_count(); ++i) {
      int64_t got = p.is_signed ? static_cast<int8_t>(output[i]) : output[i];
      if (p.wide_output) got = reinterpret_cast<const int32_t*>(output)[i];
      if (got == p.expected(i)) continue;
      std::printf("output %d is %ld, not %ld\n", i, got, p.expected(i));
      std::fflush(stdout);
      _exit(1);
    }
    _exit(0);
  }
  int status = 0;
  wait(&status);
  if (WIFSIGNALED(status)) std::printf("died of signal %d\n", WTERMSIG(status));
  return WIFSIGNALED(status) ? 1 : WEXITSTATUS(status);
}

inline bool cpu_has(const std::string& isa) {
  if (isa == "avx512-vnni") return __builtin_cpu_supports("avx512vnni") != 0;
  if (isa == "avx512") return __builtin_cpu_supports("avx512bw") != 0;
  return isa != "avx2" || __builtin_cpu_supports("avx2");
}

inline int run(int argc, char** argv, const std::map<std::string, Fault>& faults,
               const Compute& compute) {
  const auto found = argc == 2 ? faults.find(argv[1]) : faults.end();
  if (found == faults.end()) {
    std::puts("give the name of a fault:");
    for (const auto& fault : faults) std::puts(fault.first.c_str());
    return 2;
  }
  mallopt(M_PERTURB, 0x6B);  // Fresh heap is zero, which hides a read of uninitialized scratch.
  Problem problem = found->second.problem;
  if (!cpu_has(problem.isa) || outcome(compute, problem) == 0) {
    std::puts("the fault does not show on this machine");
    return kSkipped;
  }
  found->second.cure(problem);
  const bool cured = outcome(compute, problem) == 0;
  std::puts(cured ? "confirmed: a neighbouring problem is right"
                  : "the neighbouring problem fails too");
  return cured ? 0 : 1;
}

}  // namespace confirm
