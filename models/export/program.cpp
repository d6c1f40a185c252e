#include "models/export/program.h"

#include <algorithm>
#include <map>

#include "oracle/layout.h"

namespace quantcheck {
namespace {

constexpr int kRunsOfRace = 20'000;
constexpr int kSecondsOfHang = 10;

constexpr std::string_view kIncludes = R"(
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
)";

constexpr std::string_view kFrame = R"(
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

constexpr std::string_view kMostly = R"(
Values mostly(size_t count, double usual, const std::vector<std::pair<size_t, double>>& others = {}) {
  Values values(count, usual);
  for (const auto& [index, value] : others) values[index] = value;
  return values;
}
)";

constexpr std::string_view kHalf = R"(
// f16 has 10 bits of fraction, and bf16 has 7. Only values that the type holds are stored.
template <int kFraction>
struct Half {
  static constexpr int kLeast = kFraction == 10 ? -24 : -133;  // The least step's exponent.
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

constexpr std::string_view kSpacedRows = R"(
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

constexpr std::string_view kHeldThreads = R"(
// Threads seldom overlap in so short a call, so each is held for a moment as it first touches these.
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

constexpr std::string_view kGuardedHeap = R"(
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
  return guarded("heap block", size, alignment, 0, alignment % kPage);  // No better aligned than asked.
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

std::string values_literal(const Values& values) {
  std::map<double, size_t> counts;
  for (const double value : values) ++counts[value];
  const auto usual = std::ranges::max_element(counts, {}, [](auto entry) { return entry.second; });
  if (values.size() <= 8 || 5 * usual->second < 4 * values.size())
    return "{" + number_list(values, "      ") + "}";
  std::string others;
  for (size_t i = 0, count = 0; i < values.size(); ++i) {
    if (values[i] == usual->first) continue;
    others += fmt::format("{}{{{}, {}}}",
                          count == 0       ? ""
                          : count % 8 == 0 ? ",\n      "
                                           : ", ",
                          i, values[i]);
    ++count;
  }
  return fmt::format("mostly({}, {}{})", values.size(), usual->first + 0.0,
                     others.empty() ? "" : ", {" + others + "}");
}

// One word for a shell, which cannot end the comment that it stands in.
std::string comment_safe_word(const std::string& text) {
  std::string word;
  for (const char c : safe_text(text, SIZE_MAX)) {
    const auto byte = static_cast<unsigned char>(c);
    const bool is_plain = byte > 127 || std::isalnum(byte) != 0 ||
                          std::string_view("/._-,").find(c) != std::string_view::npos;
    word += is_plain ? std::string(1, c) : std::string{'\\', c};
  }
  return word;
}

std::string declaration(const std::string& variable, const char* name, DType type,
                        const std::string& values, int64_t slack = 0) {
  return fmt::format("auto* {} = constant<{}>(\"{}\", {}{});\n", variable, element_type_of(type),
                     name, values, slack > 0 ? fmt::format(", {}", slack) : "");
}

std::string stored_values(const Case& test, const Tensor& tensor, int64_t gap = 0) {
  const std::string values = values_literal(values_in_layout(test, tensor));
  const int64_t row = tensor.shape.back();
  return gap == 0 ? values : fmt::format("spaced({}, {}, {})", values, row, row + gap);
}

std::string call_text(const Program& program, const Case& call, int runs) {
  std::string text;
  for (size_t i = 0; i < call.inputs.size(); ++i)
    text +=
        declaration(call.is_concat() ? fmt::format("x{}", i) : "x", "input", call.inputs[i].dtype,
                    stored_values(call, call.inputs[i], call.gaps.input), program.input_slack);
  const RightAnswer answer = program.answer(call);
  const int64_t size = size_of(call.output.dtype);
  const int64_t gap = call.gaps.output;
  text += fmt::format("auto* y = ({}*)guarded(\"output\", {}, {});\n",
                      element_type_of(call.output.dtype),
                      memory_extent(spaced_rows(answer.shape, gap)) * size, size);
  const std::string got = gap == 0
                              ? "y"
                              : fmt::format("dense(y, {}, {}, {}).data()", answer.expected.size(),
                                            answer.shape.back(), answer.shape.back() + gap);
  const std::string bounds = answer.low == answer.high
                                 ? ""
                                 : fmt::format(",\n    {},\n    {}", values_literal(answer.low),
                                               values_literal(answer.high));
  const std::string run = program.call(call) + fmt::format("compare({}, {}{});\n", got,
                                                           values_literal(answer.expected), bounds);
  if (runs == 1) return text + run;
  return text + fmt::format(
                    "for (int i = 0; i < {}; ++i) {{  // It fails only now and then.\n{}}}\n", runs,
                    indented((call.is_concat() ? "" : "if (i < 500) hold_threads(x, y);\n") + run));
}

std::string body_of(const Program& program, int runs) {
  const Case& test = program.test;
  std::string text;
  if (!program.holds_weights) {
    text += declaration("w", "weights", test.weights.dtype, stored_values(test, test.weights),
                        program.weight_slack);
    text += program.bias ? declaration("bias", "bias", program.bias->dtype,
                                       values_literal(program.bias->data))
                         : "[[maybe_unused]] int32_t* bias = nullptr;\n";
  }
  text += program.prepare;
  for (const Case& call : calls_of(test)) {
    const std::string one = call_text(program, call, runs);
    text += test.earlier_calls.empty() ? "\n" + one : "{\n" + indented(one) + "}\n";
  }
  return indented(text);
}

}  // namespace

std::string indented(std::string_view text) {
  std::string result;
  for (const char c : text)
    result.append((result.empty() || result.back() == '\n') && c != '\n' ? "  " : "") += c;
  return result;
}

std::string_view element_type_of(DType type) {
  if (is_half(type)) return type == DType::f16 ? "Half<10>" : "Half<7>";
  return c_type_of(type);
}

std::string float_literal(double value) {
  const std::string text = fmt::format("{}", static_cast<float>(value));
  return text + (text.find_first_of(".e") == std::string::npos ? ".0f" : "f");
}

std::string float_list(const std::vector<float>& values) {
  std::string text;
  for (size_t i = 0; i < values.size(); ++i)
    text += (i == 0 ? "" : i % 6 == 0 ? ",\n    " : ", ") + float_literal(values[i]);
  return "{" + text + "}";
}

std::string integer_list(const Shape& values) {
  return "{" + number_list(Values(values.begin(), values.end()), "    ") + "}";
}

std::vector<float> channel_scales_of(const Case& test) {
  std::vector<float> scales(test.output_channels());
  for (int64_t c = 0; c < test.output_channels(); ++c)
    scales[c] = test.weights.scale[test.parameter_index(c)];
  return scales;
}

Shape channel_zero_points_of(const Case& test) {
  Shape zeros(test.output_channels());
  for (int64_t c = 0; c < test.output_channels(); ++c)
    zeros[c] = test.weights.zero_point[test.parameter_index(c)];
  return zeros;
}

Shape axis_values(const Case& test, int64_t Axis::* member) {
  Shape values;
  const Geometry geometry = geometry_of(test);
  for (int i = 0; test.is_conv() && i < geometry.rank; ++i)
    values.push_back(geometry.axes[i].*member);
  return values;
}

Export write_program(Program program, const CaseFile& file, const ProgramPlace& place) {
  const FindingRecord& finding = file.finding.value();
  if (file.note.find(" differ from ") != std::string::npos)
    program.notes.emplace_back(
        "two runs differ in the finding, and the program compares only one, with the oracle");
  const bool races = file.test.threads > 1 && (finding.rate < 1 || !finding.reproducible ||
                                               file.note.find("overlap") != std::string::npos);
  const std::string body = body_of(program, races ? kRunsOfRace : 1);
  const bool guards_heap = (finding.site + file.note).find("heap block") != std::string::npos;

  std::string text = heading_of(file, "//");
  std::string flags;
  for (const std::string& flag : place.flags) flags += comment_safe_word(flag) + " ";
  if (flags.empty()) text += "// Add -I and -L if the compiler does not find the library.\n";
  text += fmt::format("// Build: c++ -std=c++20 {}{} -o repro {}{}\n",
                      place.name.starts_with('-') ? "./" : "", comment_safe_word(place.name), flags,
                      program.flags);
  text += kLastCommentOfProgram + program.head + std::string(kIncludes) + std::string(kFrame);
  if (body.find("mostly(") != std::string::npos) text += kMostly;
  if (body.find("Half<") != std::string::npos) text += kHalf;
  if (file.test.gaps != RowGaps{}) text += kSpacedRows;
  if (races) text += kHeldThreads;
  if (guards_heap) text += kGuardedHeap;
  text += fmt::format(
      R"(
void run() {{
{}}}

int main() {{
  std::setbuf(stdout, nullptr);
  struct sigaction action = {{}};
  action.sa_sigaction = on_signal;
  action.sa_flags = SA_SIGINFO;
  for (int number : {{SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGALRM}}) sigaction(number, &action, 0);
  mallopt(M_PERTURB, 0x6B);  // Fresh memory is zero, which would hide a read of it.
{}{}  for (bool second : {{false, true}}) {{
    at_start = second;
{}  }}
  std::puts("ok");
}}
)",
      body, finding.kind == "timeout" ? fmt::format("  alarm({});\n", kSecondsOfHang) : "",
      indented(program.start),
      guards_heap ? "    const int first = buffer_count;\n    guards_heap = true;\n    run();\n    "
                    "guards_heap = false;\n    check_gaps(first);\n"
                  : "    run();\n");
  return {text, program.notes};
}

}  // namespace quantcheck
