#include "cli/outputs/console.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <set>

#include "reports/text.h"

namespace quantcheck {
namespace {

using namespace std::chrono_literals;

std::atomic<bool> interrupted = false;
std::atomic<int> print_errno = 0;

void put(FILE* stream, std::string_view text) {
  const bool is_written =
      std::fwrite(text.data(), 1, text.size(), stream) == text.size() && std::fflush(stream) == 0;
  if (!is_written && stream == stdout && errno != EPIPE) print_errno = errno;
}

}  // namespace

void print(std::string_view text) { put(stdout, text); }

std::optional<std::string> print_failure() {
  if (print_errno == 0) return std::nullopt;
  return fmt::format("cannot write to standard output: {}", std::strerror(print_errno));
}

void print_error(const std::string& error) {
  static std::set<std::string> printed;
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (printed.insert(error).second) put(stderr, fmt::format("quantcheck: {}\n", one_line(error)));
}

const std::atomic<bool>& catch_interrupts() {
  struct sigaction action{};
  action.sa_handler = [](int number) {
    // `timeout` and Slurm signal the process and then its group. Signals that come so close
    // together count as one request.
    static std::atomic<time_t> first = 0;
    if (!interrupted.exchange(true)) first = time(nullptr);
    if (time(nullptr) - first < 2) return;
    std::signal(number, SIG_DFL);
    std::raise(number);
  };
  action.sa_flags = SA_RESTART;
  for (const int number : {SIGINT, SIGTERM}) sigaction(number, &action, nullptr);
  return interrupted;
}

ProgressLine::ProgressLine()
    : is_terminal_(isatty(STDERR_FILENO) != 0), interval_(is_terminal_ ? 250ms : 10s) {}

void ProgressLine::show(std::string_view status) {
  const std::lock_guard lock(mutex_);
  const auto now = std::chrono::steady_clock::now();
  if (now - shown_ < interval_) return;
  shown_ = now;
  if (!is_terminal_) {
    interval_ = std::min<std::chrono::milliseconds>(2 * interval_, 5min);
    put(stderr, fmt::format("{}\n", status));
    return;
  }
  winsize size{};
  const bool has_width = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
  put(stderr, fmt::format("\r\x1b[K{}", status.substr(0, has_width ? size.ws_col - 1 : 79)));
}

void ProgressLine::tell(std::string_view news) {
  const std::lock_guard lock(mutex_);
  put(stderr, fmt::format("{}{}\n", is_terminal_ ? "\r\x1b[K" : "", news));
}

void ProgressLine::print_above(std::string_view text) {
  const std::lock_guard lock(mutex_);
  if (is_terminal_) put(stderr, "\r\x1b[K");
  print(text);
}

}  // namespace quantcheck
