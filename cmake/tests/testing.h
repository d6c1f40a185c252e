// What the project's doctest programs share.
#pragma once

#include <doctest/doctest.h>

#include <string>

#include "cmake/tests/scratch.h"

namespace quantcheck::testing {

// How the names of this architecture's built-in SIMD kernels start.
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

// What the action throws; empty if it does not.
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
