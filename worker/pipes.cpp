#include "worker/pipes.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <utility>

#include "oracle/error.h"

namespace quantcheck {

Pipes::Pipes() {
  if (pipe2(requests_, O_CLOEXEC) == 0 && pipe2(replies_, O_CLOEXEC) == 0 &&
      fcntl(requests_[1], F_SETFL, O_NONBLOCK) == 0)
    return;
  const int error = errno;
  close_all();
  throw Error(fmt::format("cannot connect to a worker: {}", std::strerror(error)));
}

Pipes::~Pipes() { close_all(); }

void Pipes::close_all() {
  for (const int end : {requests_[0], requests_[1], replies_[0], replies_[1]}) {
    if (end >= 0) close(end);
  }
}

void Pipes::hand_over() { close(std::exchange(replies_[1], -1)); }

std::optional<size_t> Pipes::send(std::string_view bytes, std::chrono::milliseconds wait) {
  for (;;) {
    const ssize_t sent = write(requests_[1], bytes.data(), bytes.size());
    if (sent >= 0) return sent;
    if (errno != EAGAIN && errno != EINTR) return std::nullopt;
    pollfd ends[] = {{requests_[1], POLLOUT, 0}, {replies_[0], 0, 0}};
    if (poll(ends, 2, static_cast<int>(wait.count())) == 0) return 0;
    if (ends[1].revents != 0) return std::nullopt;
  }
}

std::optional<size_t> Pipes::receive(std::span<char> room, std::chrono::milliseconds wait) {
  pollfd end{replies_[0], POLLIN, 0};
  int ready = -1;
  do {
    ready = poll(&end, 1, static_cast<int>(wait.count()));
  } while (ready < 0 && errno == EINTR);
  if (ready == 0) return 0;
  const ssize_t count = read(replies_[0], room.data(), room.size());
  return count > 0 ? std::optional<size_t>(count) : std::nullopt;
}

}  // namespace quantcheck
