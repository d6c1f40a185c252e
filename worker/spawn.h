// Starts the processes that quantcheck talks to.
#pragma once

#include <sys/types.h>

#include <functional>
#include <initializer_list>
#include <string>
#include <vector>

namespace quantcheck {

// Starts a child that has `descriptor` as each of `streams`. The child is in a process group of its
// own, so Ctrl-C reaches only quantcheck. `descriptor` is closed in this process, even if the
// function throws Error.
pid_t spawn(std::vector<std::string> command, int descriptor, std::initializer_list<int> streams);

// Turns this process into the command, so that a debugger follows the command. The command inherits
// `descriptor`. The caller goes on in a new child process, whose id is passed to `command`. There
// must be no other thread.
void become(const std::function<std::vector<std::string>(pid_t)>& command, int descriptor);

}  // namespace quantcheck
