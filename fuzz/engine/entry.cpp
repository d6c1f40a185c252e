// A plain libFuzzer target, for OSS-Fuzz and its like. It aborts on a failure, as libFuzzer
// expects.
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "corpus/store.h"
#include "fuzz/feedback.h"
#include "fuzz/mutations.h"
#include "fuzz/mutator.h"
#include "generators/explorer.h"
#include "generators/fill.h"
#include "properties/triage/fault.h"
#include "reports/report.h"
#include "worker/catalog.h"

namespace quantcheck {
namespace {

constexpr int64_t kFirstGenerated = 200;
constexpr double kShareGenerated = 0.1;

// libFuzzer clears and reads this section around every input.
[[gnu::section("__libfuzzer_extra_counters"),
  gnu::used]] alignas(64) uint8_t counters[FEEDBACK_COUNTERS];

struct Fuzzed {
  Fuzzed(const KernelInfo& kernel, const Settings& settings, const std::vector<Case>& seeds)
      : harness(kernel, settings),
        explorer(kernel.contract),
        mutations(harness.contract(), seeds) {}

  Harness harness;
  Explorer explorer;
  Mutations mutations;
  int64_t generated = 0;
  const Ask ask = [this](const Case& outline) { return harness.ask(outline); };
};

class Target {
 public:
  // libFuzzer leaves options with two dashes alone.
  explicit Target(std::span<char*> arguments) {
    std::vector<std::string> globs;
    std::vector<std::filesystem::path> plugins;
    for (const std::string_view word : arguments) {
      const std::string value(word.substr(word.find('=') + 1));
      if (word.starts_with("--kernel=")) {
        globs.push_back(value);
      } else if (word.starts_with("--plugin=")) {
        plugins.emplace_back(value);
      } else if (word.starts_with("--corpus=")) {
        settings_.known = read_corpus(value).known;
        seeds_ = read_seeds(value);
      } else if (word.starts_with("--")) {
        throw Error(
            fmt::format("{}: no such option; there are --kernel=, --plugin= and --corpus=", word));
      }
    }
    if (plugins.empty() && globs.empty())
      plugins.push_back(runtime_directory() / "builtin-fuzz.so");
    Random random(1);
    for (const KernelInfo& kernel : Catalog(plugins).select(globs)) {
      if (!kernel.unavailable.empty()) continue;
      Fuzzed& fuzzed = kernels_.emplace_back(kernel, settings_, seeds_);
      if (!fuzzed.explorer.discover(random, fuzzed.ask)) kernels_.pop_back();
    }
    if (kernels_.empty()) throw Error("no kernel is available that takes any case");
  }

  // Empty if it has no case to offer.
  std::string mutate(std::string_view input, std::string_view donor_input, uint64_t seed) {
    Random random(seed);
    const std::optional<RawCase> base = decode_input(input);
    const std::optional<RawCase> donor = decode_input(donor_input);
    const bool is_fresh = !base || random.chance(kShareGenerated);
    Fuzzed& kernel = is_fresh ? kernels_[random.below(kernels_.size())] : named(base->kernel);
    std::optional<Case> test;
    if (is_fresh || kernel.generated < kFirstGenerated) {
      test = generate(random, kernel);
    } else if (test = kernel.mutations.take_waiting(random);
               !test || !kernel.mutations.accept(*test, kernel.ask)) {
      test =
          kernel.mutations.mutant(random, kernel.ask, base->test, donor ? donor->test : base->test);
    }
    return test ? format_raw_case(kernel.harness.kernel().name, *test) : "";
  }

  // False for an input that libFuzzer is not to keep.
  bool run(std::string_view input) {
    std::optional<RawCase> raw = decode_input(input);
    if (!raw) return false;
    Fuzzed& kernel = named(raw->kernel);
    Worker& worker = kernel.harness.worker();
    const std::optional<Trial> trial = Trial::of(worker, std::move(raw->test));
    if (!trial) return false;
    worker.take_trace();  // What select() did for other cases.
    const Result result = kernel.harness.run(*trial);
    if (const std::optional<Failure>& failure = result.verdict.failure) {
      fmt::print(stderr, "FAIL {}\n{}", worker.kernel().name,
                 finding_text(finding_of(trial->test(), *failure, trial->path()), {}));
      std::abort();
    }
    if (!result.verdict.ran()) return false;
    const Trace trace = worker.take_trace();
    kernel.mutations.learn(
        *trial, trace,
        feedback_.record(*trial, result.verdict, trace, fingerprint(worker.kernel().name)).edge);
    return true;
  }

 private:
  Fuzzed& named(const std::string& name) {
    const auto found = std::ranges::find(
        kernels_, name, [](const Fuzzed& one) { return one.harness.kernel().name; });
    return found == kernels_.end() ? kernels_.front() : *found;
  }

  static std::optional<Case> generate(Random& random, Fuzzed& kernel) {
    kernel.explorer.survey(random, kernel.ask, kernel.generated++ < kFirstGenerated ? 4 : 1);
    std::optional<Plan> plan = kernel.explorer.plan(random, kernel.ask);
    if (!plan) return std::nullopt;
    kernel.explorer.remember(plan->recipe, plan->path);
    fill(random, kernel.harness.contract(), plan->outline);
    plan->outline.tolerance = Tolerance::steps;
    return std::move(plan->outline);
  }

  Settings settings_;
  std::vector<Case> seeds_;
  std::deque<Fuzzed> kernels_;
  Feedback feedback_{counters};
};

Target* target = nullptr;

// An error of the run, such as a full disk, is no crash for libFuzzer to save.
template <class Action>
auto or_exit(const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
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
}  // namespace quantcheck

using namespace quantcheck;

extern "C" {

// Only the kernel's side is under test here, so the checks on this side are kept cheap.
const char* __asan_default_options() {
  return "detect_leaks=0:quarantine_size_mb=8:malloc_context_size=0:allocator_release_to_os_"
         "interval_ms=-1";
}

int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  target = or_exit([&] { return new Target({*argv, static_cast<size_t>(*argc)}); });
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  // libFuzzer starts from a single byte, and warns unless that counts for something.
  if (size <= 1) counters[FEEDBACK_COUNTERS - 1] = 1;
  return or_exit([&] { return target->run(view(data, size)); }) || size <= 1 ? 0 : -1;
}

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t capacity, unsigned seed) {
  return put(or_exit([&] { return target->mutate(view(data, size), {}, seed); }), data, capacity);
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t* data, size_t size, const uint8_t* donor,
                                 size_t donor_size, uint8_t* out, size_t capacity, unsigned seed) {
  return put(
      or_exit([&] { return target->mutate(view(data, size), view(donor, donor_size), seed); }), out,
      capacity);
}

}  // extern "C"
