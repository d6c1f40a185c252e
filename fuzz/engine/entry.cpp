// A plain libFuzzer target, for OSS-Fuzz and its like. libFuzzer owns the loop here, and calls
// this file to mutate an input and to run one. The cases come from a CaseSupply, as in a search,
// and the harness judges them. The program aborts on a failure, as libFuzzer expects.
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "corpus/store.h"
#include "fuzz/feedback.h"
#include "fuzz/mutations.h"
#include "fuzz/mutator.h"
#include "properties/replay/retest.h"
#include "properties/search/case_supply.h"
#include "properties/triage/fault.h"
#include "reports/report.h"
#include "worker/catalog.h"

namespace quantcheck {
namespace {

// This is room for the largest layer that the sources draw. libFuzzer's default would be 4 KiB.
constexpr char kMaxLength[] = "-max_len=33554432";

// libFuzzer clears and reads this section around every input.
[[gnu::section("__libfuzzer_extra_counters"),
  gnu::used]] alignas(64) uint8_t counters[FEEDBACK_COUNTERS];

// A crash-* file holds only the last case. So a failure that needs more, such as earlier runs or
// many tries, is also saved as a case file.
[[noreturn]] void abort_with(Harness& harness, const Result& result) {
  const Result failed = up_to_failing_call(result);
  const Failure& failure = *failed.verdict.failure;
  fmt::print(stderr, "FAIL {}\n{}", harness.kernel().name,
             finding_text(finding_of(failed.trial.test(), failure, failed.trial.path()), {}));
  try {
    const Budget budget{.is_timed = true};
    Experiments experiments(harness, budget, failure);
    const Reproducer reproducer = deflake(experiments, failed);
    if (reproducer.needs_more_than_its_case() || reproducer.rate < 1)
      fmt::print(stderr, "The input alone may not show this, so replay {}\n",
                 save_case(".", file_of(reproducer, harness.kernel())).string());
  } catch (const Error& error) {
    fmt::print(stderr, "quantcheck-fuzzer: {}\n", error.what());
  }
  std::abort();
}

class Fuzzed {
 public:
  Fuzzed(const KernelInfo& kernel, const Settings& settings, const std::vector<Case>& seeds)
      : harness_(kernel, settings), mutations_(harness_.contract(), seeds) {}

  const std::string& name() const { return harness_.kernel().name; }

  // Returns false if the kernel takes no case.
  bool start() {
    known_failures_ = try_known(harness_);
    // libFuzzer chooses the base only at the time of the draw, long after its turn was scheduled.
    const Draw mutation = [this](Random& random, const Ask& ask, int64_t index) {
      return mutations_.next(random, base_, donor_)(random, ask, index);
    };
    if (!supply_.open()) return false;
    supply_.add({.share = [this] { return base_ ? tuning::kMutationShare : 0; },
                 .next = [=](size_t) { return mutation; }});
    return true;
  }

  // `base` and `donor` are what libFuzzer has chosen, if those are cases of this kernel.
  std::optional<Case> draw(Random& random, const Case* base, const Case* donor) {
    if (base != nullptr) base_ = donor_ = std::make_shared<Case>(*base);
    if (donor != nullptr) donor_ = std::make_shared<Case>(*donor);
    if (round_.empty()) round_ = supply_.schedule(tuning::kLargestRound);
    const ScheduledCase next = std::move(round_.back());
    round_.pop_back();
    const std::optional<Drawn> drawn = next.draw(random, ask_, next.index);
    supply_.settle(next, drawn ? modelled_seconds(drawn->solved->test, WIRE_PLACEMENTS)
                               : tuning::kSecondsPerCheck);
    if (!drawn) return std::nullopt;
    shape_ = drawn->shape;
    Case test = drawn->solved->test;
    test.tolerance = Tolerance::steps;  // The others hold only for the data as it was drawn.
    return test;
  }

  // Returns false for a case that libFuzzer should not keep.
  bool run(Case test, Feedback& feedback) {
    abort_if_any_failed(std::exchange(known_failures_, {}));
    Worker& worker = harness_.worker();
    const std::optional<Trial> trial = Trial::of(worker, std::move(test));
    if (!trial) return false;
    if (const std::optional<CaseShape> shape = std::exchange(shape_, {}))
      supply_.remember(*shape, trial->path());
    worker.take_trace();  // This drops what select() did for other cases.
    const Result result = harness_.run(*trial);
    if (result.verdict.failure) abort_with(harness_, result);
    const Trace trace = worker.take_trace();
    abort_if_any_failed(harness_.take_failures_outside_runs());
    if (!result.verdict.ran() || !is_fit_to_fuzz(trial->test())) return false;
    const Feedback::News news =
        feedback.record(*trial, result.verdict, trace,
                        supply_.group_of(trial->test().op, trial->path()), fingerprint(name()));
    mutations_.learn(*trial, trace, news.edge);
    return true;
  }

  void wind_up() {
    abort_if_any_failed(harness_.wind_up());
    if (!harness_.report().reason.empty()) throw Error(name() + ": " + harness_.report().reason);
  }

 private:
  void abort_if_any_failed(const std::vector<Result>& results) {
    for (const Result& result : results) {
      if (result.verdict.failure) abort_with(harness_, result);
    }
  }

  Harness harness_;
  Mutations mutations_;
  const Ask ask_ = [this](const Case& unfilled) { return harness_.ask(unfilled); };
  CaseSupply supply_{harness_.contract(), std::nullopt, 1, ask_};
  std::vector<ScheduledCase> round_;    // These have not been drawn yet.
  std::vector<Result> known_failures_;  // libFuzzer sees an abort only once it runs an input.
  std::shared_ptr<const Case> base_;
  std::shared_ptr<const Case> donor_;
  std::optional<CaseShape> shape_;  // The shape of the case that was drawn last.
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
    for (const KernelInfo& kernel : Catalog(plugins).select(globs)) {
      if (kernel.unavailable.empty() && !kernels_.emplace_back(kernel, settings_, seeds_).start())
        kernels_.pop_back();
    }
    if (kernels_.empty()) throw Error("no kernel is available that takes any case");
  }

  // Returns a new input, or nothing if the draw gives no case. The kernels take turns.
  std::string mutate(std::string_view input, std::string_view donor_input, uint64_t seed) {
    Random random(seed);
    Fuzzed& kernel = kernels_[turns_++ % kernels_.size()];
    const std::optional<RawCase> base = decode_input(input);
    const std::optional<RawCase> donor = decode_input(donor_input);
    const auto if_own = [&](const std::optional<RawCase>& raw) {
      return raw && &named(raw->kernel) == &kernel ? &raw->test : nullptr;
    };
    const std::optional<Case> test = kernel.draw(random, if_own(base), if_own(donor));
    return test ? format_raw_case(kernel.name(), *test) : "";
  }

  // Returns false for an input that libFuzzer should not keep.
  bool run(std::string_view input) {
    std::optional<RawCase> raw = decode_input(input, [](const Case& test) {
      return has_usual_numbers(test) && modelled_seconds(test) < tuning::kMostSecondsOfInput;
    });
    return raw && named(raw->kernel).run(std::move(raw->test), feedback_);
  }

  void wind_up() {
    for (Fuzzed& kernel : kernels_) kernel.wind_up();
  }

 private:
  Fuzzed& named(const std::string& name) {
    const auto found = std::ranges::find(kernels_, name, &Fuzzed::name);
    return found == kernels_.end() ? kernels_.front() : *found;
  }

  Settings settings_;
  std::vector<Case> seeds_;
  std::deque<Fuzzed> kernels_;
  Feedback feedback_{counters};
  size_t turns_ = 0;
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

// Hands an input to libFuzzer. If there is none, it hands over one byte, which run() ignores.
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

int LLVMFuzzerInitialize(int* argc, char*** argv) {
  target = or_exit([&] { return new Target({*argv, static_cast<size_t>(*argc)}); });
  // The limit goes first, so that a user's own flag overrides it.
  static std::string max_length = kMaxLength;
  static std::vector<char*> words(*argv, *argv + *argc + 1);
  words.insert(words.begin() + 1, max_length.data());
  *argv = words.data();
  ++*argc;
  // A thread of the kernel's may die after the last input has returned.
  std::atexit([] { or_exit([] { target->wind_up(); }); });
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
