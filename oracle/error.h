#pragma once

#include <stdexcept>

namespace quantcheck {

// Bad usage, a bad file or a broken environment. A kernel's failure is a value, never this.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace quantcheck
