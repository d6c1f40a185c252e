#include "worker/spawn.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "oracle/error.h"

namespace quantcheck {
namespace {

std::vector<char*> argv_of(std::vector<std::string>& command) {
  std::vector<char*> argv(command.size() + 1);
  std::ranges::transform(command, argv.begin(), [](std::string& word) { return word.data(); });
  return argv;
}

// Valgrind lets go of a process at exec, unless it is told otherwise. Outside Valgrind, this
// request does nothing.
void keep_valgrind_across_exec() {
#ifdef __x86_64__
  constexpr uintptr_t kChangeOption = 0x1203;
  const uintptr_t request[6] = {kChangeOption, reinterpret_cast<uintptr_t>("--trace-children=yes")};
  uintptr_t answer = 0;
  asm volatile(
      "rolq $3, %%rdi; rolq $13, %%rdi; rolq $61, %%rdi; rolq $51, %%rdi; xchgq %%rbx, %%rbx"
      : "+d"(answer)
      : "a"(request)
      : "cc", "memory");
#endif
}

}  // namespace

pid_t spawn(std::vector<std::string> command, std::initializer_list<int> streams) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int standard = STDIN_FILENO; const int stream : streams)
    posix_spawn_file_actions_adddup2(&actions, stream, standard++);
  sigset_t ignored_here;
  sigemptyset(&ignored_here);
  sigaddset(&ignored_here, SIGPIPE);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigdefault(&attributes, &ignored_here);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);
  const std::vector<char*> argv = argv_of(command);
  pid_t pid = -1;
  const int error = posix_spawn(&pid, argv[0], &actions, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw Error(fmt::format("cannot start {}: {}", command[0], std::strerror(error)));
  return pid;
}

void become(const std::function<std::vector<std::string>(pid_t)>& command,
            std::initializer_list<int> descriptors) {
  const pid_t child = fork();
  if (child < 0) throw Error(fmt::format("cannot fork: {}", std::strerror(errno)));
  if (child == 0) {
    // Ctrl-C is for the command or its debugger.
    std::signal(SIGINT, SIG_IGN);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    return;
  }
  std::vector<std::string> words = command(child);
  for (const int descriptor : descriptors) fcntl(descriptor, F_SETFD, 0);
  std::signal(SIGPIPE, SIG_DFL);
  keep_valgrind_across_exec();
  execv(words[0].c_str(), argv_of(words).data());
  throw Error(fmt::format("cannot start {}: {}", words[0], std::strerror(errno)));
}

}  // namespace quantcheck
