// libFuzzer's entry points.
#include <unistd.h>

#include <cstdio>

#include "fuzz/engine/engine.h"

namespace {

// libFuzzer clears and reads this section around every input.
[[gnu::section("__libfuzzer_extra_counters"),
  gnu::used]] alignas(64) uint8_t counters[quantcheck::kFeedbackCounters];

quantcheck::Engine* engine = nullptr;

// An error of the run, such as a full disk, is no crash for libFuzzer to save.
template <class Action>
auto or_exit(const Action& action) {
  try {
    return action();
  } catch (const quantcheck::Error& error) {
    std::fprintf(stderr, "quantcheck-fuzzer: %s\n", error.what());
    _exit(2);
  }
}

std::string_view view(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

// With no case to offer, one byte that run() passes over.
size_t put(const std::string& bytes, uint8_t* data, size_t capacity) {
  data[0] = 0;
  return bytes.empty() || bytes.size() > capacity
             ? 1
             : bytes.copy(reinterpret_cast<char*>(data), capacity);
}

}  // namespace

extern "C" {

// Only the kernel's side is under test here, so the checks on this side are kept cheap.
const char* __asan_default_options() {
  return "detect_leaks=0:quarantine_size_mb=8:malloc_context_size=0:allocator_release_to_os_"
         "interval_ms=-1";
}

int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  engine = or_exit([&] {
    return new quantcheck::Engine(quantcheck::parse_order({*argv, static_cast<size_t>(*argc)}),
                                  counters);
  });
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  // libFuzzer starts from a single byte, and warns unless that counts for something.
  if (size <= 1) counters[quantcheck::kFeedbackCounters - 1] = 1;
  return or_exit([&] { return engine->run(view(data, size)); }) || size <= 1 ? 0 : -1;
}

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t capacity, unsigned seed) {
  return put(or_exit([&] { return engine->mutate(view(data, size), seed); }), data, capacity);
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t* data, size_t size, const uint8_t* donor,
                                 size_t donor_size, uint8_t* out, size_t capacity, unsigned seed) {
  return put(
      or_exit([&] { return engine->cross(view(data, size), view(donor, donor_size), seed); }), out,
      capacity);
}

}  // extern "C"
