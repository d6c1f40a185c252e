// Starting the processes that quantcheck talks to.
#pragma once

#include <sys/types.h>

#include <functional>
#include <initializer_list>
#include <string>
#include <vector>

namespace quantcheck {

// The child has `descriptor` as each of `streams`. It is
// in a group of its own, so Ctrl-C reaches quantcheck alone. `descriptor` is closed here, even if
// this throws Error.
pid_t spawn(std::vector<std::string> command, int descriptor, std::initializer_list<int> streams);

// This process becomes the command, which inherits `descriptor`, so a debugger follows that. The
// caller goes on in a child, whose id the command is told. There must be no other thread.
void become(const std::function<std::vector<std::string>(pid_t)>& command, int descriptor);

}  // namespace quantcheck
