// A kernel's inputs on disk. libFuzzer would write its own in place, where a kill could cut one
// short, and without a bound.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace quantcheck {

class InputStore {
 public:
  explicit InputStore(std::filesystem::path folder);

  // The stored inputs, the smallest first. Empty for one that cannot be read.
  bool has_unread() const { return !unread_.empty(); }
  std::string next();
  // It has shown nothing that smaller ones had not, so it goes if room is short.
  void give_up(std::string_view bytes);

  void add(std::string_view bytes);

 private:
  double fullness() const;
  std::filesystem::path path_of(std::string_view bytes) const;

  std::filesystem::path folder_;
  std::vector<std::pair<uintmax_t, std::filesystem::path>> unread_;
  size_t count_ = 0;
  uintmax_t bytes_ = 0;
};

}  // namespace quantcheck
