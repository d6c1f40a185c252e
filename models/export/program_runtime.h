// The C++ source that an exported program carries along, so that it needs no quantcheck. It is a
// small version of the worker's guards. write_program() includes only the parts that a case needs.
#pragma once

#include <string_view>

namespace quantcheck::program_runtime {

// Every program has this: buffers between guard pages, a crash handler, and the comparison.
inline constexpr std::string_view kFrame = R"(
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <vector>

using Values = std::vector<double>;
constexpr long kGuard = 1 << 22;
const long kPage = getpagesize();
struct Buffer { const char* name; char* data; long size; } buffers[1 << 14];
std::atomic<int> buffer_count;
bool at_start;  // Buffers end at a guard page, and in a second run they start at one.

char* guarded(const char* name, long size, long alignment, long slack = 0, long lead = 0) {
  const long room = (lead + size + slack) / kPage * kPage + kPage;
  char* data = (char*)mmap(0, room + 2 * kGuard, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0) + kGuard;
  mprotect(data, room, PROT_READ | PROT_WRITE);
  std::memset(data, at_start ? 0x3C : 0xA5, room);
  data += at_start ? lead : (room - size - slack) / alignment * alignment;
  buffers[buffer_count++] = {name, data, size};
  return data;
}

template <class T>
T* constant(const char* name, const Values& values, long slack = 0) {
  char* data = guarded(name, values.size() * sizeof(T), sizeof(T), slack);
  std::copy(values.begin(), values.end(), (T*)data);
  const long before = (uintptr_t)data % kPage;
  mprotect(data - before, before + values.size() * sizeof(T), PROT_READ);
  return (T*)data;
}

void on_signal(int number, siginfo_t* info, void*) {
  std::printf("FAULT: %s\n", number == SIGALRM ? "it does not return" : strsignal(number));
  for (int i = 0; i < buffer_count && number == SIGSEGV; ++i) {
    const long at = (char*)info->si_addr - buffers[i].data;
    if (at > -kGuard && at < buffers[i].size + kGuard)
      std::printf("at byte %ld of the %s, which has %ld\n", at, buffers[i].name, buffers[i].size);
  }
  _exit(1);
}

// `expected` is the exact result, rounded. Where they are given, `low` to `high` counts as right.
template <class T>
void compare(const T* got, const Values& expected, const Values& low = {}, const Values& high = {}) {
  size_t wrong = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    if (low.empty() ? got[i] == expected[i] : low[i] <= got[i] && got[i] <= high[i]) continue;
    if (++wrong <= 10) std::printf("output %zu: got %.10g, expected %.10g\n", i, 1.0 * got[i], expected[i]);
  }
  if (wrong == 0) return;
  std::printf("FAULT: %zu of %zu outputs are wrong\n", wrong, expected.size());
  _exit(1);
}
)";

// This spells a long list that is nearly all one value.
inline constexpr std::string_view kMostly = R"(
Values mostly(size_t count, double usual, const std::vector<std::pair<size_t, double>>& others = {}) {
  Values values(count, usual);
  for (const auto& [index, value] : others) values[index] = value;
  return values;
}
)";

// This stores f16 and bf16, which C++20 lacks.
inline constexpr std::string_view kHalf = R"(
// f16 has 10 bits of fraction, and bf16 has 7. Only values that the type holds are stored.
template <int kFraction>
struct Half {
  static constexpr int kLeast = kFraction == 10 ? -24 : -133;  // This is the exponent of the least step.
  uint16_t bits;
  Half(double value) {
    const int shift = value == 0 ? 0 : std::max(std::ilogb(value) - kFraction - kLeast, 0);
    bits = (value < 0) << 15 | ((shift << kFraction) + (int)std::ldexp(std::abs(value), -shift - kLeast));
  }
  operator double() const {
    const int size = bits & 0x7FFF, shift = std::max((size >> kFraction) - 1, 0);
    if (size >> kFraction == 0x7FFF >> kFraction) return NAN;
    return std::ldexp(size - (shift << kFraction), shift + kLeast) * (bits >> 15 ? -1 : 1);
  }
};
)";

// This serves a case with gaps between its rows.
inline constexpr std::string_view kSpacedRows = R"(
// Rows of `row` values lie `stride` apart, with junk between them.
Values spaced(const Values& values, size_t row, size_t stride) {
  Values all(values.empty() ? 0 : (values.size() / row - 1) * stride + row, 77);
  for (size_t i = 0; i < values.size(); ++i) all[i / row * stride + i % row] = values[i];
  return all;
}

template <class T>
std::vector<T> dense(const T* data, size_t count, size_t row, size_t stride) {
  std::vector<T> values;
  for (size_t at = 0; values.size() < count; ++at) {
    if (at % stride < row) values.push_back(data[at]);
    if (at % stride < row || *(const char*)&data[at] == char(at_start ? 0x3C : 0xA5)) continue;
    std::printf("FAULT: a write at element %zu of the output, between two rows\n", at);
    _exit(1);
  }
  return values;
}
)";

// This makes a race likelier to show.
inline constexpr std::string_view kHeldThreads = R"(
// Threads seldom overlap in so short a call, so each pauses when it first touches the input or output.
const Buffer* closed[2];
void set_access(const Buffer* b, int access) {
  const long before = (uintptr_t)b->data % kPage;
  mprotect(b->data - before, before + b->size, access);
}
void on_touch(int number, siginfo_t* info, void* context) {
  for (const Buffer* b : closed) {
    if (size_t((char*)info->si_addr - b->data) >= size_t(b->size)) continue;
    usleep(b == closed[0] ? std::rand() % 500 : 1000);
    return set_access(b, PROT_READ | PROT_WRITE);
  }
  on_signal(number, info, context);
}
void hold_threads(const void* x, const void* y) {
  for (const Buffer* b = buffers; b < buffers + buffer_count; ++b)
    if (b->data == x || b->data == y) set_access(closed[b->data == y] = b, PROT_NONE);
  struct sigaction action = {};
  action.sa_sigaction = on_touch;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGSEGV, &action, 0);
}
)";

// This serves a finding that overruns one of the library's own heap blocks.
inline constexpr std::string_view kGuardedHeap = R"(
// While the case runs, the library's own heap blocks get guard pages too, and are never freed.
bool guards_heap;
const Buffer* find_block(void* p) {
  for (int i = 0; i < buffer_count; ++i) if (buffers[i].data == p) return &buffers[i];
  return nullptr;
}
extern "C" {
void *__libc_memalign(size_t, size_t), *__libc_realloc(void*, size_t), __libc_free(void*);
void* aligned_alloc(size_t alignment, size_t size) noexcept {
  if (!guards_heap || size < 32 || buffer_count > 16000) return __libc_memalign(alignment, size);
  return guarded("heap block", size, alignment, 0, alignment % kPage);  // The block is aligned no better than asked.
}
int posix_memalign(void** p, size_t alignment, size_t size) noexcept { return !(*p = aligned_alloc(alignment, size)); }
void* malloc(size_t size) noexcept { return aligned_alloc(16, size); }
void free(void* p) noexcept { if (!find_block(p)) __libc_free(p); }
void* realloc(void* p, size_t size) noexcept {
  if (!p) return malloc(size);
  const Buffer* old = find_block(p);
  return old ? std::memcpy(malloc(size), p, std::min<size_t>(size, old->size)) : __libc_realloc(p, size);
}
}

// Alignment leaves a gap between a block and its guard page.
void check_gaps(int first) {
  for (const Buffer* b = buffers + first; b < buffers + buffer_count; ++b) {
    for (long at = b->size; (uintptr_t)(b->data + at) % kPage != 0; ++at) {
      if (b->data[at] == char(at_start ? 0x3C : 0xA5)) continue;
      std::printf("FAULT: a write at byte %ld of the %s, which has %ld\n", at, b->name, b->size);
      _exit(1);
    }
  }
}
)";

}  // namespace quantcheck::program_runtime
