// An Error reports bad usage, a bad file or a broken environment.
#pragma once

#include <stdexcept>

namespace quantcheck {

// A kernel's failure is returned as a value, and is never thrown as an Error.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace quantcheck
