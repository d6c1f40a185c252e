#include "worker/connection.h"

#include <fmt/format.h>
#include <sys/personality.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <csignal>
#include <vector>

#include "worker/c/wire.h"
#include "worker/cores.h"
#include "worker/spawn.h"

namespace quantcheck {
namespace {

using Header = std::array<uint64_t, 2>;

constexpr Duration kWaitStep{250};
constexpr Duration kWaitWhenInterrupted{1000};
// Each kernel under test has its own message buffers, so a buffer that has grown larger than this
// is freed after use.
constexpr size_t kLargestKeptMessage = 1 << 20;

std::vector<std::string> command_of(const Launch& launch, std::vector<std::string> words = {}) {
  words.insert(words.begin(), launch.plugin.string());
  if (!launch.is_firmware) words.insert(words.begin(), launch.worker.string());
  if (launch.preload) words.emplace_back("--preload");
  if (!launch.sanitizer_runtime.empty())
    words.insert(words.begin(), {"/usr/bin/env", "LD_PRELOAD=" + launch.sanitizer_runtime});
  if (launch.runner.empty()) return words;
  std::string line = (launch.is_attached ? "exec env " : "") + launch.runner;
  for (const std::string& word : words) line += " " + shell_quote(word);
  return {"/bin/sh", "-c", line};
}

}  // namespace

std::string shell_quote(std::string_view word) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("_-+./:=@,").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return std::string(word);
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? "'\\''" : std::string(1, c);
  return quoted + "'";
}

void MessageWriter::clear() {
  if (bytes_.size() > kLargestKeptMessage) std::string().swap(bytes_);
  size_ = 0;
  space(sizeof(Header) + sizeof(int32_t));
}

void MessageWriter::grow() { bytes_.resize(size_ + size_ / 8 + 1024); }

std::string_view MessageWriter::frame(int32_t core) {
  std::memcpy(&bytes_[sizeof(Header)], &core, sizeof core);
  const Header header{WIRE_MAGIC, size_ - sizeof(Header)};
  std::memcpy(bytes_.data(), header.data(), sizeof header);
  return std::string_view(bytes_).substr(0, size_);
}

std::string_view MessageReader::take(size_t size) {
  if (whole_words(size) > rest_.size()) throw Error("a worker's reply ends early");
  const std::string_view taken = rest_.substr(0, size);
  rest_.remove_prefix(whole_words(size));
  return taken;
}

std::string MessageReader::text() { return one_line(bytes()); }

std::string one_line(std::string_view text) {
  std::string result(text);
  std::ranges::replace_if(result, [](unsigned char c) { return c < ' ' || c == 0x7F; }, ' ');
  return result;
}

void Connection::open() {
  pipes_.emplace();
  try {
    const OnAnyCore unpinned;
    // Before GCC 14, a sanitizer crashes at startup if Linux randomizes addresses as widely as it
    // does on Ubuntu. This setting applies to the calling thread, whose children inherit it.
    if (!launch_.sanitizer_runtime.empty())
      personality(personality(0xFFFFFFFF) | ADDR_NO_RANDOMIZE);
    const auto attached = [&](pid_t judge) {
      // Under --debug a sanitizer's reports go straight to the terminal, so the sanitizer has to
      // find the names itself.
      for (const char* options : {"ASAN_OPTIONS", "MSAN_OPTIONS", "TSAN_OPTIONS", "UBSAN_OPTIONS"})
        setenv(options, "symbolize=1", 0);
      return command_of(launch_, {"--attached", std::to_string(pipes_->requests()),
                                  std::to_string(pipes_->replies()), std::to_string(judge)});
    };
    if (launch_.is_attached) {
      become(attached, {pipes_->requests(), pipes_->replies()});
    } else {
      pid_ = spawn(command_of(launch_), {pipes_->requests(), pipes_->replies()});
    }
  } catch (const Error&) {
    pipes_.reset();
    throw;
  }
  pipes_->hand_over();
}

void Connection::close() {
  if (!is_open()) return;
  pipes_.reset();
  if (launch_.is_attached) return;
  // A worker exits by itself once the pipes close. A runner in front of it may not, and is killed
  // after a second.
  int status = 0;
  for (int waited = 0; waitpid(pid_, &status, WNOHANG) == 0; ++waited) {
    if (waited == 5000) kill(-pid_, SIGKILL);
    usleep(200);
  }
  const int number = WIFEXITED(status) ? WEXITSTATUS(status) - WIRE_IDLE_DEATH : 0;
  if (number > 0 && number < SIGRTMIN) idle_signal_ = number;
}

// Returns false if the worker counts as lost, after a send or a read that has moved so many bytes.
bool Connection::goes_on(std::optional<size_t> moved, Duration& silence, Duration patience) {
  if (!moved) return false;
  silence = *moved > 0 ? Duration{} : silence + kWaitStep;
  // An attached worker may be waiting in a debugger.
  if (interrupted_ != nullptr && *interrupted_ && silence >= kWaitWhenInterrupted &&
      !launch_.is_attached) {
    close();
    throw Interrupted();
  }
  // A worker reports a hang itself, but a link to another machine can stall without closing.
  return launch_.runner.empty() || launch_.is_attached || silence < patience;
}

bool Connection::send_and_receive(std::string_view frame, Duration patience) {
  Duration silence{};
  while (!frame.empty()) {
    const std::optional<size_t> sent = pipes_->send(frame, kWaitStep);
    if (!goes_on(sent, silence, patience)) return false;
    frame.remove_prefix(*sent);
  }
  if (reply_.size() > kLargestKeptMessage) std::string().swap(reply_);
  size_t wanted = sizeof(Header);
  for (reply_size_ = 0; reply_size_ < wanted;) {
    reply_.resize(std::max({reply_.size(), wanted, size_t{1} << 16}));
    const std::optional<size_t> count =
        pipes_->receive(std::span(reply_).subspan(reply_size_), kWaitStep);
    if (!goes_on(count, silence, patience)) return false;
    reply_size_ += *count;
    if (reply_size_ < sizeof(Header)) continue;
    Header header{};
    std::memcpy(header.data(), reply_.data(), sizeof header);
    if (header[0] != WIRE_MAGIC) return false;
    wanted = sizeof header + header[1];
  }
  return true;
}

MessageReader Connection::exchange(MessageWriter& request, Duration patience) {
  const bool is_plain = launch_.runner.empty();
  for (int attempt = 0; attempt < (launch_.is_attached ? 1 : 2); ++attempt) {
    if (!is_open()) open();
    const StayOnCore stay(is_plain && !launch_.is_attached);
    if (send_and_receive(request.frame(stay.core()), patience)) {
      return MessageReader(
          std::string_view(reply_).substr(sizeof(Header), reply_size_ - sizeof(Header)));
    }
    close();
  }
  throw LostConnection(
      fmt::format("lost the connection to the worker for {}", launch_.plugin.string()));
}

}  // namespace quantcheck
