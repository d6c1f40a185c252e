// The two pipes between quantcheck and a worker. A search exchanges a dozen short messages for each
// case, and a pair of pipes takes half as long over one as a socket does.
#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

namespace quantcheck {

class Pipes {
 public:
  // Throws Error if the system has no descriptors left.
  Pipes();
  Pipes(const Pipes&) = delete;
  Pipes& operator=(const Pipes&) = delete;
  ~Pipes();

  // These are the worker's ends.
  int requests() const { return requests_[0]; }
  int replies() const { return replies_[1]; }
  // Call this once the worker has its ends, so that its death closes the pipe of the replies.
  void hand_over();

  // These return how many bytes have moved, which is 0 if the wait has run out. They return nothing
  // if the worker has gone.
  std::optional<size_t> send(std::string_view bytes, std::chrono::milliseconds wait);
  std::optional<size_t> receive(std::span<char> room, std::chrono::milliseconds wait);

 private:
  void close_all();

  // The reading end of the requests stays open here, so that a write never raises SIGPIPE.
  int requests_[2] = {-1, -1};
  int replies_[2] = {-1, -1};
};

}  // namespace quantcheck
