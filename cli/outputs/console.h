// The standard streams, a line of progress, and Ctrl-C.
#pragma once

#include <atomic>
#include <chrono>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

namespace quantcheck {

// A run goes on when its output is closed, since its files and its status are still wanted.
void print(std::string_view text);
// Why something printed was lost, unless that is that the reader had seen enough.
std::optional<std::string> print_failure();
// To standard error, and each only once.
void print_error(const std::string& error);

// The first signal sets the flag, and a second one ends the program.
const std::atomic<bool>& catch_interrupts();

// On standard error: one line rewritten in place on a terminal, and a line now and then in a log.
class ProgressLine {
 public:
  ProgressLine();

  void show(std::string_view status);
  // A line of progress that stays.
  void tell(std::string_view news);
  void print_above(std::string_view text);

 private:
  bool is_terminal_;
  std::mutex mutex_;
  std::chrono::steady_clock::time_point shown_ = std::chrono::steady_clock::now();
  std::chrono::milliseconds interval_;
};

}  // namespace quantcheck
