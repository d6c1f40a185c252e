// A worker process and the messages to and from it.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "oracle/error.h"
#include "worker/pipes.h"

namespace quantcheck {

using Duration = std::chrono::milliseconds;

// This is longer than the worker itself waits for a plugin to load.
inline constexpr Duration kTimeToLoad = std::chrono::minutes(3);

class LostConnection : public Error {
 public:
  using Error::Error;
};

// The user has asked to stop, and a call that was under way has been abandoned.
class Interrupted : public Error {
 public:
  Interrupted() : Error("interrupted") {}
};

struct Launch {
  std::filesystem::path worker;
  std::filesystem::path plugin;
  bool preload = false;
  // The runner is a shell command to put in front, such as an emulator. It may be empty.
  std::string runner;
  // An attached worker takes over this process and its terminal: see c/linux/attached.c.
  bool is_attached = false;
  // Firmware has the worker in it, and is the runner's one argument.
  bool is_firmware = false;
  std::string sanitizer_runtime;  // This becomes LD_PRELOAD: see sanitizers.h.
};

constexpr size_t whole_words(size_t size) { return (size + 3) / 4 * 4; }

class MessageWriter {
 public:
  MessageWriter() { clear(); }

  // Begins a message, in the memory of the last one.
  void clear();

  void word(int64_t value) { raw(static_cast<int32_t>(value)); }
  template <class T>
  void raw(const T& value) {
    std::memcpy(space(sizeof value), &value, sizeof value);
  }
  template <class T>
  void list(std::span<const T> values) {
    if (!values.empty())
      std::memcpy(space(values.size_bytes()), values.data(), values.size_bytes());
  }
  // Appends room for `size` bytes, padded to a whole word. The pointer is valid until the next
  // write.
  char* space(size_t size) {
    const size_t start = std::exchange(size_, size_ + whole_words(size));
    if (size_ > bytes_.size()) [[unlikely]]
      grow();
    return &bytes_[start];
  }
  size_t size() const { return size_; }
  std::string_view frame(int32_t core);

 private:
  void grow();

  std::string bytes_;
  size_t size_ = 0;  // This is the size of the message so far.
};

class MessageReader {
 public:
  explicit MessageReader(std::string_view bytes) : rest_(bytes) {}

  int32_t word() { return raw<int32_t>(); }
  template <class T>
  T raw() {
    T value{};
    take(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }
  std::string_view bytes() { return take(static_cast<uint32_t>(word())); }
  std::string text();  // Control characters become spaces.

 private:
  std::string_view take(size_t size);

  std::string_view rest_;
};

class Connection {
 public:
  // Once `interrupted` is set, an exchange that takes a second throws Interrupted.
  explicit Connection(Launch launch, const std::atomic<bool>* interrupted = nullptr)
      : launch_(std::move(launch)), interrupted_(interrupted) {}
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() { close(); }

  // Sends a request, and starts the worker first if need be. The reply is valid until the next
  // exchange. Throws LostConnection if the worker is lost twice in a row. A worker behind a runner
  // counts as lost once it has been silent for `patience`.
  MessageReader exchange(MessageWriter& request, Duration patience = kTimeToLoad);
  bool is_open() const { return pipes_.has_value(); }
  void close();
  // Returns the signal that ended the last worker between two requests, or 0. Each signal is
  // returned only once.
  int take_idle_signal() { return std::exchange(idle_signal_, 0); }

 private:
  void open();
  bool goes_on(std::optional<size_t> moved, Duration& silence, Duration patience);
  bool send_and_receive(std::string_view frame, Duration patience);

  Launch launch_;
  const std::atomic<bool>* interrupted_;
  pid_t pid_ = -1;
  std::optional<Pipes> pipes_;
  int idle_signal_ = 0;
  std::string reply_;
  size_t reply_size_ = 0;
};

// Replaces control characters with spaces, so that text from a file or a plugin cannot steer a
// terminal.
std::string one_line(std::string_view text);

// Quotes the text as one word for a POSIX shell.
std::string shell_quote(std::string_view word);

}  // namespace quantcheck
