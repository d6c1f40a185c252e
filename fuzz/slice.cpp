#include "fuzz/slice.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <csignal>

#include "corpus/store.h"
#include "properties/catalog.h"
#include "properties/spawn.h"
#include "reports/report.h"

namespace quantcheck {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

constexpr size_t kKeptLog = 4000;
// A kernel in the middle of a hang would otherwise hold up Ctrl-C.
constexpr Duration kGrace{1500};

template <class Order, class Visit>
void order_fields(Order& o, const Visit& visit) {
  visit("kernel", o.kernel);
  visit("plugin", o.plugins);
  visit("runner", o.runner);
  visit("worker", o.worker);
  visit("corpus", o.corpus);
  visit("no-known", o.no_known);
  visit("where", o.where);
  visit("hangs", o.hangs);
  visit("crashes", o.crashes);
  visit("seen", o.seen);
  visit("timeout-ms", o.timeout_ms);
  visit("stream", o.seed);
  visit("cases", o.cases);
  visit("milliseconds", o.milliseconds);
  visit("patience", o.patience);
  visit("inputs", o.inputs);
  visit("pending", o.pending);
  visit("progress", o.progress);
  visit("parent", o.parent);
}

void store(std::string_view text, std::string& value) { value = text; }
void store(std::string_view text, std::vector<std::string>& values) { values.emplace_back(text); }
void store(std::string_view text, bool& value) { value = text != "false"; }
void store(std::string_view text, int64_t& value) {
  if (std::from_chars(text.begin(), text.end(), value).ptr != text.end())
    throw Error(fmt::format("'{}' is not a whole number", text));
}

// Kills and reaps the process if its owner leaves early.
class Process {
 public:
  explicit Process(std::vector<std::string> command) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
      throw Error(fmt::format("cannot make a pipe: {}", std::strerror(errno)));
    output_ = ends[0];
    try {
      // The campaign asks the fuzzer to stop. Until the fuzzer listens, that must not kill it.
      pid_ = spawn(std::move(command), ends[1], {STDOUT_FILENO, STDERR_FILENO}, {SIGUSR1});
    } catch (const Error&) {
      close(output_);
      throw;
    }
  }
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process() {
    if (!status_) {
      signal(SIGKILL);
      waitpid(pid_, nullptr, 0);
    }
    close(output_);
  }

  void signal(int number) const { kill(pid_, number); }
  const std::string& log() const { return log_; }

  // Waits a moment for its status.
  std::optional<int> poll_status() {
    pollfd watched{output_, POLLIN, 0};
    char text[kKeptLog];
    const ssize_t count = poll(&watched, 1, 100) > 0 ? read(output_, text, sizeof text) : -1;
    if (count > 0) {
      log_.append(text, count);
      log_.erase(0, log_.size() - std::min(log_.size(), kKeptLog));
    }
    int status = 0;
    if (count <= 0 && waitpid(pid_, &status, count == 0 ? 0 : WNOHANG) == pid_) status_ = status;
    return status_;
  }

 private:
  pid_t pid_ = -1;
  int output_ = -1;
  std::string log_;
  std::optional<int> status_;
};

KernelSummary read_progress(const SliceOrder& order) {
  if (!fs::exists(order.progress)) return {.name = order.kernel};
  return parse_report(read_file(order.progress), order.progress).kernel(order.kernel);
}

}  // namespace

std::vector<std::string> arguments_of(const SliceOrder& order) {
  std::vector<std::string> words;
  order_fields(order, [&]<class T>(std::string_view name, const T& value) {
    if constexpr (std::is_same_v<T, std::vector<std::string>>) {
      for (const std::string& item : value) words.push_back(fmt::format("--{}={}", name, item));
    } else {
      words.push_back(fmt::format("--{}={}", name, value));
    }
  });
  return words;
}

SliceOrder parse_order(std::span<char* const> arguments) {
  SliceOrder order;
  for (const std::string_view word : arguments) {
    if (!word.starts_with("--")) continue;
    const size_t equals = std::min(word.find('='), word.size());
    bool is_known = false;
    order_fields(order, [&](std::string_view name, auto& value) {
      if (word.substr(2, equals - 2) != name) return;
      store(word.substr(std::min(equals + 1, word.size())), value);
      is_known = true;
    });
    if (!is_known)
      throw Error(
          fmt::format("{}: no such option; there are --kernel=, --plugin= and --corpus=", word));
  }
  return order;
}

fs::path fuzzer_program() {
  const fs::path program = runtime_directory() / "../../libexec/quantcheck-fuzzer";
  if (fs::exists(program)) return program.lexically_normal();
  throw Error(
      "the fuzzer is not built: it needs clang-19 and libclang-rt-19-dev, and ./run fuzz installs "
      "them");
}

void run_slice(const SliceOrder& order, const fs::path& artifacts, KernelSummary& counts,
               const std::function<bool(const KernelSummary&)>& goes_on) {
  // The worker has the timeout and the memory limit, so libFuzzer's only guard the fuzzer itself.
  std::vector<std::string> command{fuzzer_program().string(),
                                   "-verbosity=0",
                                   "-handle_usr1=0",
                                   "-handle_xfsz=0",
                                   "-timeout=3600",
                                   "-report_slow_units=3600",
                                   "-max_len=524288",
                                   "-rss_limit_mb=4096",
                                   fmt::format("-seed={}", order.seed % INT32_MAX + 1),
                                   "-artifact_prefix=" + (artifacts / "").string()};
  std::ranges::move(arguments_of(order), std::back_inserter(command));
  fs::remove(order.progress);
  Process fuzzer(std::move(command));
  std::optional<Clock::time_point> deadline;
  std::optional<int> status;
  while (!(status = fuzzer.poll_status())) {
    if (!deadline && !goes_on(read_progress(order))) {
      fuzzer.signal(SIGUSR1);
      deadline = Clock::now() + kGrace;
    }
    if (deadline && Clock::now() > *deadline) fuzzer.signal(SIGKILL);
  }
  counts = read_progress(order);
  fs::remove(order.progress);
  if (*status == 0 || deadline) return;
  constexpr std::string_view kComplaint = "quantcheck-fuzzer: ";
  const std::string& log = fuzzer.log();
  if (const size_t start = log.rfind(kComplaint); start != std::string::npos)
    throw Error(
        log.substr(start + kComplaint.size(), log.find('\n', start) - start - kComplaint.size()));
  throw FuzzerDied(fmt::format(
      "the fuzzer itself ended with {} {} on {}\n{}", WIFSIGNALED(*status) ? "signal" : "status",
      WIFSIGNALED(*status) ? WTERMSIG(*status) : WEXITSTATUS(*status), order.kernel, log));
}

}  // namespace quantcheck
