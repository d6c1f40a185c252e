// The errors of reading and writing a model, and the checks that throw them.
#pragma once

#include <fmt/format.h>

#include "oracle/error.h"

namespace quantcheck {

// The layer is valid, but no case can hold it.
class Unsupported : public Error {
 public:
  using Error::Error;
};

// The shapes do not fit an operator. This makes the model invalid only if the model fixes them.
class Misfit : public Error {
 public:
  using Error::Error;
};

// Throws "FORMAT cannot express PART" unless the condition holds.
template <class... Args>
void require_part(bool holds, std::string_view format, fmt::format_string<Args...> part,
                  Args&&... args) {
  if (holds) return;
  throw Error(
      fmt::format("{} cannot express {}", format, fmt::format(part, std::forward<Args>(args)...)));
}

}  // namespace quantcheck
