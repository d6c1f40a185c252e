// An Error reports bad usage, a bad file or a broken environment.
#pragma once

#include <fmt/format.h>

#include <stdexcept>

namespace quantcheck {

// A kernel's failure is returned as a value, and is never thrown as an Error.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <class Kind = Error, class... Args>
void require(bool holds, fmt::format_string<Args...> message, Args&&... args) {
  if (!holds) throw Kind(fmt::format(message, std::forward<Args>(args)...));
}

}  // namespace quantcheck
