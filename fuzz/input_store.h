// Keeps a kernel's inputs on disk. libFuzzer's own corpus would have no limit on its size, and a
// kill could cut one of its files short.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace quantcheck {

class InputStore {
 public:
  explicit InputStore(std::filesystem::path folder);

  bool has_unread() const { return !unread_.empty(); }
  // Returns the smallest unread input, or nothing if its file cannot be read.
  std::string next();
  // Call this for an input that adds nothing to the smaller ones. It is deleted if room is short.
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
