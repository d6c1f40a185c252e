// Helpers that the project's doctest programs share.
#pragma once

#include <doctest/doctest.h>

#include <string>

#include "cmake/tests/scratch.h"

namespace quantcheck::testing {

// The names of this architecture's built-in SIMD kernels start with this.
#ifdef __aarch64__
inline const std::string kBuiltinSimd = "builtin/neon-";
#else
inline const std::string kBuiltinSimd = "builtin/avx2-";
#endif

// Ends this test case; the others still run. Unless a check fails, earlier or later, the program
// then exits with ctest's skip status.
[[noreturn]] void skip(const std::string& reason);

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

// Returns the message that the action throws, or an empty one if it does not throw.
template <class Action>
std::string error_of(const Action& action) {
  try {
    action();
  } catch (const std::exception& error) {
    return error.what();
  }
  return "";
}

}  // namespace quantcheck::testing
