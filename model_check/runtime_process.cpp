#include "model_check/runtime_process.h"

#include <fmt/format.h>
#include <malloc.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "corpus/store.h"
#include "models/errors.h"
#include "properties/check/printed.h"
#include "properties/tuning.h"
#include "worker/catalog.h"
#include "worker/spawn.h"

namespace quantcheck {
namespace {

bool is_in_python(const KernelInfo& kernel) { return kernel.launch.worker.extension() == ".py"; }

// A kernel in Python has its interpreter at the end of its runner.
std::string runtime_command(const KernelInfo& kernel) {
  const Launch& launch = kernel.launch;
  if (!is_in_python(kernel))
    return fmt::format("{} {}", launch.runner,
                       shell_quote((runtime_directory() / "onnxruntime.runner").string()));
  return fmt::format("{} {} {} {}", launch.runner,
                     shell_quote((runtime_directory() / "python/quantcheck_runner.py").string()),
                     shell_quote(launch.plugin.string()), shell_quote(kernel.name));
}

Failure death_of_runtime(int status) {
  // A shell reports a signal as 128 plus its number.
  const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status) - 128;
  require(signal != SIGKILL, "something else killed the runtime, perhaps for lack of memory");
  return {Kind::crash, Property::completes,
          signal > 0 ? fmt::format("it dies of signal {} ({})", signal, strsignal(signal))
                     : fmt::format("it exits the process with status {}", WEXITSTATUS(status))};
}

}  // namespace

bool runs_whole_models(const KernelInfo& kernel, Format format) {
  return format != Format::none &&
         kernel.name.starts_with(format == Format::onnx ? "onnxruntime/" : "tflite/") &&
         kernel.contract.runs_models == format && kernel.unavailable.empty() &&
         kernel.launch.plugin.extension() != ".py" &&
         (is_in_python(kernel) || kernel.launch.preload);
}

std::optional<Failure> RuntimeProcess::load(const std::filesystem::path& model,
                                            const std::filesystem::path& save_optimized) {
  return ask({"load", model, "", save_optimized});
}

std::optional<Failure> RuntimeProcess::load_without_optimizing(const std::filesystem::path& model) {
  return ask({"load", model, "as-saved", ""});
}

std::optional<Failure> RuntimeProcess::run(const std::filesystem::path& inputs,
                                           const std::filesystem::path& outputs) {
  std::filesystem::create_directories(outputs);
  return ask({"run", inputs, outputs, ""});
}

Lines RuntimeProcess::printed() const { return lines_to_show(read_file(log_)); }

void RuntimeProcess::start() {
  int ends[2];
  require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0,
          "cannot connect to the runtime: {}", std::strerror(errno));
  socket_ = ends[0];
  try {
    pid_ = spawn({"/bin/sh", "-c", runtime_command(kernel_) + " 2>" + shell_quote(log_.string())},
                 {ends[1], ends[1]});
  } catch (const Error&) {
    close(ends[1]);
    throw;
  }
  close(ends[1]);
  if (const std::optional<Failure> failure = receive(kTimeToLoad))
    throw Error(fmt::format("the runtime does not start: {}; {}", failure->detail,
                            last_words(read_file(log_))));
}

int RuntimeProcess::stop() {
  int status = 0;
  if (socket_ >= 0) close(std::exchange(socket_, -1));
  if (pid_ < 0) return status;
  kill(-pid_, SIGKILL);
  waitpid(std::exchange(pid_, -1), &status, 0);
  return status;
}

std::optional<Failure> RuntimeProcess::ask(std::initializer_list<std::string> words) {
  malloc_trim(0);  // The runtime can have the memory that this process has freed.
  if (pid_ < 0) start();
  // If the process has died, receive() finds that out.
  for (const std::string& word : words) send(socket_, word.c_str(), word.size() + 1, MSG_NOSIGNAL);
  return receive(settings_.timeout.value_or(tuning::kTimeForWholeModel));
}

std::optional<Failure> RuntimeProcess::receive(Duration timeout) {
  constexpr int kMillisecondsOfPoll = 100;
  const Clock::time_point deadline = Clock::now() + timeout;
  std::string reply;
  while (!reply.ends_with('\0')) {
    if (settings_.is_interrupted()) throw Interrupted();
    if (Clock::now() > deadline) {
      stop();
      return Failure{Kind::timeout, Property::completes,
                     fmt::format("it does not return within {} ms", timeout.count())};
    }
    pollfd waiting{socket_, POLLIN, 0};
    if (poll(&waiting, 1, kMillisecondsOfPoll) <= 0) continue;
    std::array<char, 4096> part{};
    const ssize_t size = read(socket_, part.data(), part.size());
    if (size > 0) {
      reply.append(part.data(), size);
      continue;
    }
    siginfo_t ending{};
    waitid(P_PID, pid_, &ending, WEXITED | WNOWAIT);
    return death_of_runtime(stop());
  }
  reply.pop_back();
  if (reply.starts_with('!')) throw Error(one_line(reply.substr(1)));
  if (reply.empty()) return std::nullopt;
  return Failure{Kind::error, Property::completes, one_line(reply)};
}

}  // namespace quantcheck
