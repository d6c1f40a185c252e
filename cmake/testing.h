// What the project's doctest programs share.
#pragma once

#include <doctest/doctest.h>

#include <filesystem>
#include <string>

namespace quantcheck::testing {

// Ends the program with ctest's skip status.
[[noreturn]] void skip(const std::string& reason);

// A new folder that goes away with its owner. Its name has a space, to keep quoting honest.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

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
