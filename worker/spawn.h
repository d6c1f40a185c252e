// Starts the processes that quantcheck talks to.
#pragma once

#include <sys/types.h>

#include <functional>
#include <initializer_list>
#include <string>
#include <vector>

namespace quantcheck {

// Starts a child that has `streams`, if any are given, as its standard input and output. The child
// is in a process group of its own, so Ctrl-C reaches only quantcheck.
pid_t spawn(std::vector<std::string> command, std::initializer_list<int> streams = {});

// Turns this process into the command, so that a debugger follows the command. The command inherits
// `descriptors`. The caller goes on in a new child process, whose id is passed to `command`. There
// must be no other thread.
void become(const std::function<std::vector<std::string>(pid_t)>& command,
            std::initializer_list<int> descriptors);

}  // namespace quantcheck
