#include "fuzz/engine/engine.h"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <csignal>

#include "corpus/raw_case.h"
#include "corpus/store.h"
#include "fuzz/mutator.h"
#include "properties/catalog.h"
#include "reports/report.h"

namespace quantcheck {
namespace {

constexpr int64_t kPatience = 20'000;  // Inputs in a row that did not run.
constexpr size_t kMostSeeds = 500;
constexpr size_t kMostKindsOfFailure = 64;

volatile std::sig_atomic_t asked_to_stop = 0;

void join_campaign(pid_t parent) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  struct sigaction action{};
  action.sa_handler = [](int) { asked_to_stop = 1; };
  action.sa_flags = SA_RESTART;
  sigaction(SIGUSR1, &action, nullptr);
  sigemptyset(&action.sa_mask);
  sigaddset(&action.sa_mask, SIGUSR1);
  sigprocmask(SIG_UNBLOCK, &action.sa_mask, nullptr);
}

std::optional<RawCase> decode(std::string_view input) {
  if (!is_raw_case(input)) return std::nullopt;
  try {
    RawCase raw = parse_raw_case(input);
    if (is_fit_to_fuzz(raw.test)) return raw;
  } catch (const Error&) {
    return std::nullopt;
  }
  return std::nullopt;
}

// Bad files are left for the campaign to report.
std::vector<Case> read_seeds(const std::string& corpus) {
  std::vector<Case> seeds;
  if (corpus.empty() || !std::filesystem::exists(corpus)) return seeds;
  for (const std::filesystem::path& path : find_case_files(corpus)) {
    try {
      Case test = read_case(path).test;
      if (seeds.size() < kMostSeeds && repair(test, {})) seeds.push_back(std::move(test));
    } catch (const Error&) {
      continue;
    }
  }
  return seeds;
}

std::vector<KernelInfo> find_kernels(const SliceOrder& order, bool by_exact_name) {
  std::vector<std::filesystem::path> plugins(order.plugins.begin(), order.plugins.end());
  if (plugins.empty() && order.kernel == "*")
    plugins.push_back(runtime_directory() / "builtin-fuzz.so");
  Catalog catalog(plugins, order.runner, order.worker);
  const bool takes_all = !plugins.empty() && (by_exact_name || order.kernel == "*");
  std::vector<KernelInfo> kernels = takes_all ? catalog.select({}) : catalog.select({order.kernel});
  std::erase_if(kernels, [&](const KernelInfo& kernel) {
    return !kernel.unavailable.empty() || (by_exact_name && kernel.name != order.kernel);
  });
  if (kernels.empty()) throw Error(fmt::format("no kernel '{}' is available", order.kernel));
  return kernels;
}

}  // namespace

Engine::Engine(SliceOrder order, std::span<uint8_t, kFeedbackCounters> counters)
    : order_(std::move(order)), feedback_(counters), store_(order_.inputs) {
  if (is_in_campaign()) join_campaign(static_cast<pid_t>(order_.parent));
  if (!order_.corpus.empty() && !order_.no_known)
    known_ = read_known_findings(order_.corpus).findings;
  const std::vector<Case> seeds = read_seeds(order_.corpus);
  for (const KernelInfo& kernel : find_kernels(order_, is_in_campaign()))
    kernels_.emplace_back(kernel, order_, known_, seeds);
  replayed_.kernel = kernels_.front().outcome().kernel;
}

FuzzedKernel& Engine::kernel_named(const std::string& name) {
  for (FuzzedKernel& kernel : kernels_) {
    if (kernel.outcome().kernel.name == name) return kernel;
  }
  return kernels_.front();
}

std::string Engine::mutate(std::string_view input, uint64_t seed) {
  // However many inputs are stored, most of the turn is left for new ones.
  const bool has_time =
      Clock::now() - start_ < Duration(std::min<int64_t>(order_.milliseconds / 3, INT32_MAX));
  std::optional<std::string> stored = has_time ? store_.next() : std::nullopt;
  is_replaying_ = stored.has_value();
  if (stored) return *stored;
  Random random(order_.seed, seed);
  std::optional<RawCase> base = decode(input);
  if (kernels_.size() > 1 && random.chance(0.05)) base.reset();
  FuzzedKernel& kernel =
      base ? kernel_named(base->kernel) : kernels_[random.below(kernels_.size())];
  const std::optional<Case> next = kernel.next_case(random, base ? &base->test : nullptr);
  if (next) return format_raw_case(kernel.outcome().kernel.name, *next);
  if (is_in_campaign() && !base && !kernel.takes_cases(random)) idle_ = kPatience;
  return "";
}

std::string Engine::cross(std::string_view input, std::string_view donor, uint64_t seed) {
  is_replaying_ = false;
  Random random(order_.seed, seed);
  const std::optional<RawCase> base = decode(input);
  const std::optional<RawCase> other = decode(donor);
  // libFuzzer asks for a crossover every other time, which is more than it is worth.
  if (!base || !other || random.chance(0.8)) return mutate(input, seed);
  FuzzedKernel& kernel = kernel_named(base->kernel);
  const std::optional<Case> next = kernel.cross(random, base->test, other->test);
  return next ? format_raw_case(kernel.outcome().kernel.name, *next) : mutate(input, seed);
}

// The campaign confirms and shrinks. Of failures that look alike it gets the 1st, 2nd, 4th and so
// on.
void Engine::hand_over(const FuzzedKernel::Run& run, const KernelInfo& kernel) {
  const Finding& finding = *run.failure;
  if (!is_in_campaign()) {
    fmt::print(stderr, "FAIL {}\n{}", kernel.name,
               finding_text(summarize(finding, kernel, {}), {}));
    std::abort();
  }
  const Failure& failure = finding.failure;
  if (!run.is_seen) ++unseen_failures_;
  if (failure.is_slow()) unseen_failures_ = order_.patience;
  const std::string look =
      fmt::format("{} {} {} {} {}", name_of(failure.kind), name_of(failure.property), failure.site,
                  finding.path, run.is_seen);
  if (failures_.size() >= kMostKindsOfFailure && !failures_.contains(look)) return;
  if (!std::has_single_bit<uint64_t>(++failures_[look])) return;
  // Numbered, so that they are taken in the order in which they came.
  const int64_t cases = kernels_.front().outcome().cases;
  write_file(
      std::filesystem::path(order_.pending) / fmt::format("{:012}-{}.json", cases, replayed_.cases),
      format_case(case_file_of(finding, kernel)));
}

void Engine::write_progress(const std::string& skipped) {
  written_ = Clock::now();
  // Stored inputs did run, which matters only if nothing else has.
  KernelOutcome& fresh = kernels_.front().outcome();
  KernelSummary counts = summarize(fresh.cases > 0 || replayed_.cases == 0 ? fresh : replayed_, {});
  counts.seconds = std::chrono::duration<double>(written_ - start_).count();
  counts.skipped = skipped;
  write_file_quickly(order_.progress, json_report({.kernels = {counts}}));
}

void Engine::watch_the_turn() {
  const int64_t cases = kernels_.front().outcome().cases;
  const int64_t elapsed = std::chrono::duration_cast<Duration>(Clock::now() - start_).count();
  const bool is_idle = idle_ >= kPatience;
  // However short the turn, a kernel gets one case.
  const bool has_had_its_chance = kernels_.front().outcome().outputs > 0 || cases >= 100 ||
                                  !failures_.empty() || idle_ >= kPatience / 20;
  if (asked_to_stop != 0 || is_idle || cases >= order_.cases ||
      unseen_failures_ >= order_.patience ||
      (elapsed >= order_.milliseconds && has_had_its_chance)) {
    write_progress(is_idle ? "it takes none of the cases" : "");
    _exit(0);
  }
  if (Clock::now() - written_ > Duration(500)) write_progress();
}

bool Engine::run(std::string_view input) {
  if (is_in_campaign()) watch_the_turn();
  ++idle_;
  std::optional<RawCase> raw = decode(input);
  const bool is_stored = std::exchange(is_replaying_, false);
  if (!raw) return false;
  FuzzedKernel& kernel = kernel_named(raw->kernel);
  KernelOutcome& outcome = is_stored ? replayed_ : kernel.outcome();
  const int64_t outputs = outcome.outputs;
  const FuzzedKernel::Run run = kernel.run(std::move(raw->test), feedback_, outcome);
  if (outcome.outputs > outputs || run.failure || (run.was_run && order_.where != "true"))
    idle_ = 0;
  if (run.failure) hand_over(run, outcome.kernel);
  if (run.failure || !run.was_run) return false;
  if (run.is_news && !is_stored) store_.add(input);
  if (!run.is_news && is_stored) store_.give_up_last();
  return true;
}

}  // namespace quantcheck
