// Starting the processes that quantcheck talks to.
#pragma once

#include <sys/types.h>

#include <initializer_list>
#include <string>
#include <vector>

namespace quantcheck {

// The child has `descriptor` as each of `streams`. It is
// in a group of its own, so Ctrl-C reaches quantcheck alone. `descriptor` is closed here, even if
// this throws Error.
pid_t spawn(std::vector<std::string> command, int descriptor, std::initializer_list<int> streams);

}  // namespace quantcheck
