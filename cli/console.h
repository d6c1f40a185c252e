// What long commands share: a line of progress, and Ctrl-C.
#pragma once

#include <atomic>
#include <chrono>
#include <mutex>
#include <string_view>

namespace quantcheck {

// The first signal sets the flag, and a second one ends the program.
const std::atomic<bool>& catch_interrupts();

// On standard error: one line rewritten in place on a terminal, and a line now and then in a log.
class ProgressLine {
 public:
  ProgressLine();

  void show(std::string_view status);
  void print_above(std::string_view text);

 private:
  bool is_terminal_;
  std::mutex mutex_;
  std::chrono::steady_clock::time_point shown_ = std::chrono::steady_clock::now();
  std::chrono::milliseconds interval_;
};

}  // namespace quantcheck
