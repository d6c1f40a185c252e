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

namespace quantcheck {

using Duration = std::chrono::milliseconds;

// Longer than the worker itself waits for a plugin to load.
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
  std::string runner;        // A shell command to put in front, such as an emulator; may be empty.
  bool is_attached = false;  // The worker takes this process and its terminal: c/linux/attached.c.
  bool is_firmware = false;  // The plugin has the worker in it, and is the runner's one argument.
  std::string sanitizer_runtime;  // The value of LD_PRELOAD: sanitizers.h.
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
  // Room for `size` bytes, padded to a whole word. Valid until the next write.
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
  size_t size_ = 0;  // Of the message so far.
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
  std::string text();  // On one line.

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

  // Starts the worker when first used. The reply is valid until the next exchange. Throws if
  // the worker is lost twice in a row; one behind a runner is lost once it is silent for
  // `patience`.
  MessageReader exchange(MessageWriter& request, Duration patience = kTimeToLoad);
  bool is_open() const { return socket_ >= 0; }
  void close();
  // The signal that ended the last worker between two requests, if one did; and 0 from then on.
  int take_idle_signal() { return std::exchange(idle_signal_, 0); }

 private:
  void open();
  bool keeps_waiting(Duration& silence, Duration patience);
  bool send_and_receive(std::string_view frame, Duration patience);

  Launch launch_;
  const std::atomic<bool>* interrupted_;
  pid_t pid_ = -1;
  int socket_ = -1;
  int idle_signal_ = 0;
  std::string reply_;
  size_t reply_size_ = 0;
};

// With control characters replaced, since it may go to a terminal.
std::string one_line(std::string_view text);

// One word for a POSIX shell.
std::string shell_quote(std::string_view word);

}  // namespace quantcheck
