// The standard streams, the progress line and Ctrl-C.
#pragma once

#include <atomic>
#include <chrono>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

namespace quantcheck {

// Prints to standard output. A run goes on if that is closed, since its files and its exit status
// are still wanted.
void print(std::string_view text);
// Returns the reason why some output was lost. A pipe that its reader has closed does not count.
std::optional<std::string> print_failure();
// Prints to standard error, unless the same error has been printed before.
void print_error(const std::string& error);

// Returns a flag that the first SIGINT or SIGTERM sets. A second signal ends the program.
const std::atomic<bool>& catch_interrupts();

// Shows progress on standard error. A terminal gets one line that is rewritten in place, and a log
// gets a new line at growing intervals.
class ProgressLine {
 public:
  ProgressLine();

  void show(std::string_view status);
  // Prints a line of progress that is not overwritten.
  void tell(std::string_view news);
  void print_above(std::string_view text);

 private:
  bool is_terminal_;
  std::mutex mutex_;
  std::chrono::steady_clock::time_point shown_ = std::chrono::steady_clock::now();
  std::chrono::milliseconds interval_;
};

}  // namespace quantcheck
