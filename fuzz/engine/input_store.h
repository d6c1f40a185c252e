// A kernel's inputs on disk. libFuzzer would write its own in place, where a kill could cut one
// short, and without a bound.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace quantcheck {

class InputStore {
 public:
  // An empty path keeps nothing.
  explicit InputStore(std::filesystem::path folder);

  // The stored inputs, the smallest first.
  std::optional<std::string> next();
  // The last one from next() showed nothing that smaller ones had not. It goes if room is short.
  void give_up_last();

  void add(std::string_view bytes);

 private:
  double fullness() const;

  std::filesystem::path folder_;
  std::vector<std::pair<uintmax_t, std::filesystem::path>> unread_;
  std::pair<uintmax_t, std::filesystem::path> last_;
  size_t count_ = 0;
  uintmax_t bytes_ = 0;
};

}  // namespace quantcheck
